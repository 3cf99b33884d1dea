FROM python:3.11-slim AS build
# cpu, or cuda for the build on PyPI, which brings its own CUDA libraries.
ARG TORCH=cpu
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/lesionlens/bin:$PATH
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /opt/lesionlens \
    && if [ "$TORCH" = cpu ]; then \
         grep -E '^torch(vision)?==' requirements.txt > torch.txt \
         && pip install --no-deps --index-url https://download.pytorch.org/whl/cpu -r torch.txt; \
       fi \
    && pip install -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY engine engine
COPY dashboard dashboard
COPY trained trained
RUN pip install --no-deps .

FROM python:3.11-slim
RUN useradd --uid 1000 --create-home lens && install -d -o lens /data /workspace
COPY --from=build /opt/lesionlens /opt/lesionlens
ENV PATH=/opt/lesionlens/bin:$PATH LESIONLENS_HOME=/workspace
USER 1000
WORKDIR /workspace
VOLUME ["/data", "/workspace"]
EXPOSE 8501
HEALTHCHECK --start-period=5m CMD ["python", "-c", \
    "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/_stcore/health', timeout=5)"]
# Off loopback the server always asks for a token. It opens /data if anything is mounted there.
CMD ["sh", "-c", "exec lesionlens serve --host 0.0.0.0 --no-browser $([ -z \"$(ls -A /data)\" ] || echo --data /data)"]
