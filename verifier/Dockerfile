# The self-contained toolbox, trueup/cad: bash, Python, FreeCAD, an X server and trueup.
# Build it with `trueup setup --image`, or from the top of a checkout:
#   docker build -f verifier/Dockerfile -t trueup/cad .
ARG BUILDER=rust:1.95-bookworm
ARG BASE=debian:stable-slim

FROM ${BUILDER} AS program
COPY . /source
# On Linux, `setup --image` hands over the running program, and there is nothing to compile.
RUN test -x /source/trueup || (cd /source && cargo build --release --locked && cp target/release/trueup trueup)
# Agents get this program, so it goes without the bundled tasks and their answers.
RUN /source/trueup inside copy /trueup

FROM ${BASE}
RUN test -e /etc/ssl/certs/ca-certificates.crt \
    || (apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists)
COPY --from=program /trueup /opt/trueup/bin/trueup
RUN TRUEUP_CACHE=/opt/trueup /opt/trueup/bin/trueup setup --for-image \
    && rm -rf /opt/trueup/conda \
    && install -d -m 777 /app /home/trueup
ENV TRUEUP_FREECAD=/opt/trueup/toolbox/freecad-1.1 HOME=/home/trueup LC_ALL=C.UTF-8
ENV TRUEUP_DESKTOP=/opt/trueup/toolbox/desktop
ENV PATH=/opt/trueup/bin:${TRUEUP_FREECAD}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
WORKDIR /app
