# The full image has a compiler, for platforms on which a dependency has no wheel.
FROM python:3.11-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md requirements-dev.txt ./
COPY streamapp streamapp
RUN python -m venv /opt/streamapp \
    && /opt/streamapp/bin/pip install --no-cache-dir --constraint requirements-dev.txt .

FROM python:3.11-slim-bookworm
COPY --from=build /opt/streamapp /opt/streamapp
# A new volume mounted on /data takes over the folder's owner.
RUN useradd --uid 10001 --no-create-home streamapp && install -d -o streamapp -g streamapp /data
ENV PATH=/opt/streamapp/bin:$PATH PYTHONUNBUFFERED=1
# Numba compiles for the processor that it finds, and needs a folder to keep the result in.
ENV NUMBA_CACHE_DIR=/tmp/numba
# By number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /data
# The dashboard, and a worker's metrics and probes.
EXPOSE 8050 9464
ENTRYPOINT ["streamapp"]
CMD ["--help"]
