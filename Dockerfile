# Any Debian 12 or later will do. None of it reaches the image but the libraries andreas loads.
ARG BASE=docker.io/library/debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY deploy/setup deploy/
RUN deploy/setup build && apt-get install -y --no-install-recommends ca-certificates
COPY Makefile ./
COPY include include
COPY src src
COPY deploy/image/stage deploy/image/
RUN make CFLAGS=-O2 LDFLAGS=-s install DESTDIR=/image && deploy/image/stage /image

FROM scratch
LABEL org.opencontainers.image.title=andreas \
      org.opencontainers.image.description="Schedules GPU Jobs at the least cost of electricity and lateness"
COPY --from=build /image /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/andreas"]
CMD ["serve"]
