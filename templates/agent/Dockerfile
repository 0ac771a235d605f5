FROM node:24-bookworm-slim AS build
WORKDIR /app
# package.json points at the library's tarball, so that comes first.
COPY vendor/ vendor/
COPY package*.json ./
RUN if [ -f package-lock.json ]; then npm ci; else npm install; fi
COPY tsconfig.json ./
COPY src/ src/
RUN npm run build && npm prune --omit=dev
# A smaller image starts sooner. Most of these packages is types and source maps.
RUN find node_modules -regextype posix-extended -type f \
  -regex 'node_modules/(zod|hono|@a2a-js/sdk|@opentelemetry/api)/.*[.](map|ts|cts|mts)' -delete

FROM node:24-bookworm-slim
WORKDIR /app
ENV NODE_ENV=production AGENTSERVER_HOST=0.0.0.0
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules/ node_modules/
COPY --from=build /app/dist/ dist/
EXPOSE 8088
# Node itself must be the first process. A shell or npm in front of it would keep SIGTERM from it.
CMD ["node", "dist/main.js"]
