# One image for every schedlab service and for the client.
ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS wheel
RUN python -m venv /opt/build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY libs libs
COPY services services
RUN /opt/build/bin/pip wheel --quiet --no-deps --wheel-dir /dist . \
    && python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > /dist/requirements.txt

FROM ${PYTHON_IMAGE}
RUN python -m venv /opt/schedlab && useradd --create-home --uid 10001 schedlab \
    && install -d -o schedlab /var/cache/schedlab
ENV PATH=/opt/schedlab/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

# The libraries have a layer of their own, which a change to schedlab leaves alone.
COPY constraints.txt /opt/schedlab/
COPY --from=wheel /dist/requirements.txt /opt/schedlab/
RUN pip install --quiet --constraint /opt/schedlab/constraints.txt --requirement /opt/schedlab/requirements.txt
COPY --from=wheel /dist/*.whl /tmp/
RUN pip install --quiet --no-deps /tmp/*.whl && rm /tmp/*.whl

USER 10001
WORKDIR /home/schedlab
# Numba reuses a kernel only on the CPU that it was compiled for. A generic one is any machine's.
ENV SCHEDLAB_CACHE_DIR=/var/cache/schedlab NUMBA_CPU_NAME=generic PYTHONUNBUFFERED=1
RUN python -m schedlab_core.warm_up
CMD ["schedlab", "--help"]
