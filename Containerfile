# Builds the image from source:  podman build -t localhost/aliquot:0.1.0 .
# After `make build`, scripts/image.sh makes the same image with no builder.
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2
FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM debian:12 AS build
WORKDIR /source
COPY . .
# The library must load in containers with an old glibc. It is linked against conda-forge's
# sysroot, which setup.sh fetches with that micromamba. ALIQUOT_STRICT makes that a must.
COPY --from=micromamba /bin/micromamba /usr/local/bin/
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates make \
    && ALIQUOT_STRICT=1 make build && scripts/image.sh --folder /image

FROM scratch
COPY --from=build /image /
ENV PATH=/opt/aliquot/bin:/usr/bin
CMD ["aliquot", "--help"]
