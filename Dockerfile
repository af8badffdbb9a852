FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out && install -d -m 700 /out/home

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/bin/pawl /usr/local/bin/pawl
COPY --from=build --chown=nonroot:nonroot /out/home /var/lib/pawl
ENV PAWL_HOME=/var/lib/pawl
VOLUME /var/lib/pawl
EXPOSE 7295
ENTRYPOINT ["/usr/local/bin/pawl"]
CMD ["serve", "--http", "0.0.0.0:7295", "--json"]
