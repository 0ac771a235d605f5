// The SDK's own handler and store on Express. It logs nothing.
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { card, executor } from "./executor.js";

const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
express()
  .get("/readiness", (_, response) => response.json({ status: "healthy" }))
  .use("/a2a", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(Number(process.env.PORT), "127.0.0.1");
