# The last release, for the upgrade. The context is its source. Today's image has its dependencies.
ARG CURRENT=localhost/saar:e2e
FROM ${CURRENT}
USER 0
COPY . /released/
RUN pip install --no-cache-dir --no-deps --force-reinstall /released
USER 10001:10001
