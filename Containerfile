ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY judgeops judgeops
COPY labeling_ui labeling_ui
COPY calibration_sets calibration_sets
RUN python -m venv /opt/judgeops && /opt/judgeops/bin/pip install --no-cache-dir .

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --home-dir /data --create-home judgeops
COPY --from=build /opt/judgeops /opt/judgeops
ENV PATH=/opt/judgeops/bin:$PATH JUDGEOPS_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["judgeops"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
