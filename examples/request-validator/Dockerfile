FROM node:24-bookworm-slim AS build
WORKDIR /app
# The library is not on the npm registry. README.md says how to pack it into this folder.
COPY foundry-agent-host-*.tgz foundry-agent-host.tgz
# Beside the sources, a package.json would keep them from finding the library in a checkout.
COPY container/ ./
RUN npm install
COPY *.ts src/
RUN npm run build && npm prune --omit=dev

FROM node:24-bookworm-slim
WORKDIR /app
ENV NODE_ENV=production AGENTSERVER_HOST=0.0.0.0
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules/ node_modules/
COPY --from=build /app/dist/ dist/
EXPOSE 8088
# Node itself must be the first process. A shell or npm in front of it would keep SIGTERM from it.
CMD ["node", "dist/main.js"]
