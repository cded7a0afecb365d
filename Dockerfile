FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/foldin \
    && /opt/foldin/bin/pip install --no-cache-dir --constraint constraints.txt '.[dask]'

FROM python:3.11-slim
COPY --from=build /opt/foldin /opt/foldin
# The compiled kernels are specific to the CPU, so they are cached on the volume at first start, not in the image.
ENV PATH=/opt/foldin/bin:$PATH FOLDIN_DATA_DIR=/data NUMBA_CACHE_DIR=/data/cache/numba FOLDIN_LOG_FORMAT=json
RUN useradd --system --uid 10001 foldin \
    && install -d -o foldin -m 700 /data
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=300s \
    CMD ["python", "-c", "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/readyz', timeout=4)"]
ENTRYPOINT ["foldin"]
CMD ["serve", "--host", "0.0.0.0"]
