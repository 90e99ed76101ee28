FROM python:3.13 AS build
# For a GPU, build with --build-arg TORCH=cu126, or another of PyTorch's builds.
ARG TORCH=cpu
RUN python -m venv /opt/nmt
WORKDIR /source
COPY constraints.txt .
RUN /opt/nmt/bin/pip install --no-cache-dir "$(grep ^torch== constraints.txt)" \
    --index-url "https://download.pytorch.org/whl/$TORCH"
COPY pyproject.toml README.md LICENSE ./
COPY nmt nmt
RUN /opt/nmt/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && /opt/nmt/bin/python -c "from nmt.kernels import binding; assert binding.library"

FROM python:3.13-slim
COPY --from=build /opt/nmt /opt/nmt
# Any user may be given with --user, and needs a place for caches.
ENV PATH=/opt/nmt/bin:$PATH HOME=/tmp USER=nmt
WORKDIR /project
ENTRYPOINT ["nmt"]
