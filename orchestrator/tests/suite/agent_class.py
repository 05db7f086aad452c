import asyncio
import os
import tempfile
from pathlib import Path

from harbor.agents.base import BaseAgent
from harbor.agents.installed.base import BaseInstalledAgent


class Worker(BaseAgent):
    @staticmethod
    def name():
        return "worker"

    def version(self):
        return "1"

    async def setup(self, environment):
        await environment.upload_dir(Path(__file__).parents[1] / "kit", "/opt/kit")

    async def run(self, instruction, environment, context):
        print("what it prints is no call")
        assert instruction.startswith("Answer") and os.environ["HARBOR_TELEMETRY"] == "off"
        assert not os.path.exists("/instruction.md") and not await environment.is_dir("/agent")
        ran = await environment.exec("cat deep/note; echo $PWD $A >&2; exit 3", cwd="/opt/kit", env={"A": "b"})
        assert (sorted(ran.stdout.splitlines()), ran.return_code) == (["/opt/kit b", "kit"], 3), ran
        await asyncio.gather(environment.exec("until [ -e go ]; do sleep 0.1; done"), environment.exec("touch go"))
        for failing, words in [
            (environment.exec("sleep 600", timeout_sec=1), "timed out"),
            (environment.download_file("/app/none", "/tmp/none"), "/app/none"),
            (environment.upload_file(os.environ["HOST_FILE"], "/app/stolen"), "is not a file"),
        ]:
            [error] = await asyncio.gather(failing, return_exceptions=True)
            assert isinstance(error, RuntimeError) and words in str(error), error

        folder = Path(tempfile.mkdtemp())
        await environment.download_dir("/opt/kit", folder / "back")
        await environment.download_file("/instruction.md", folder / "asked")
        assert (folder / "back/deep/note").read_text() == "kit\n" and (folder / "asked").read_text() == instruction
        (folder / "answer").write_text('{"reward": 0.9, "care": 1}')
        await environment.upload_file(folder / "answer", "/app/answer.json")
        (self.logs_dir / "diary.txt").write_text(self.model_name)


class Installed(BaseInstalledAgent):
    @staticmethod
    def name():
        return "installed"

    async def install(self, environment):
        await self.exec_as_root(environment, "echo installed > /logs/agent/mark")

    async def run(self, instruction, environment, context):
        await self.exec_as_agent(environment, """echo '{"reward": 0.8, "care": 1}' > answer.json""")

    def populate_context_post_run(self, context):
        (self.logs_dir / "diary.txt").write_text((self.logs_dir / "mark").read_text())


class Crashing(Worker):
    async def run(self, instruction, environment, context):
        raise ValueError("no idea")


class Hanging(Worker):
    async def run(self, instruction, environment, context):
        await environment.exec("sleep 600")
