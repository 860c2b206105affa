# From the repository's root: docker build -f deploy/Dockerfile -t moto-kwok .
FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/moto-kwok && /opt/moto-kwok/bin/pip install --no-cache-dir /src

FROM python:3.11-slim
COPY --from=build /opt/moto-kwok /opt/moto-kwok
ENV PATH=/opt/moto-kwok/bin:$PATH MOTO_KWOK_HOST=0.0.0.0 PYTHONUNBUFFERED=1
USER 65532:65532
WORKDIR /tmp
EXPOSE 5000
ENTRYPOINT ["moto-kwok"]
CMD ["serve"]
