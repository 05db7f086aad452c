//! What `docker login` has kept. The engine holds none of it, so each request to a registry must bring its own.

use bollard::auth::DockerCredentials;
use docker_credential::DockerCredential;

/// The name under which Docker Hub's login is kept.
const HUB: &str = "https://index.docker.io/v1/";

/// An image's name starts with a registry only if that part looks like a host.
fn registry_of(image: &str) -> &str {
    let host = image.split_once('/').map(|(start, _)| start);
    let host = host.filter(|host| host.contains(['.', ':']) || *host == "localhost");
    host.filter(|host| !["docker.io", "index.docker.io"].contains(host)).unwrap_or(HUB)
}

/// `None` where there is no login, as a public image needs none.
pub async fn login_for(image: &str) -> Option<DockerCredentials> {
    let registry = registry_of(image).to_owned();
    let login = DockerCredentials { serveraddress: Some(registry.clone()), ..Default::default() };
    Some(match tokio::task::spawn_blocking(move || docker_credential::get_credential(&registry)).await.ok()?.ok()? {
        DockerCredential::IdentityToken(token) => DockerCredentials { identitytoken: Some(token), ..login },
        DockerCredential::UsernamePassword(name, password) => {
            DockerCredentials { username: Some(name), password: Some(password), ..login }
        }
    })
}
