FROM python:3.13-slim
WORKDIR /source
COPY . .
RUN pip install --no-cache-dir --constraint requirements.txt . \
    && useradd --create-home memoryhub \
    && install --directory --owner memoryhub /cache \
    && install --directory --owner memoryhub --mode 700 /data
USER memoryhub
WORKDIR /home/memoryhub
ENV MEMORYHUB_HOME=/data MEMORYHUB_CACHE=/cache
EXPOSE 8000
CMD ["memoryhub", "serve", "web", "--bind", "0.0.0.0:8000"]
