// Judges change requests on all three protocols. It needs no Azure account: the model and the vault are optional.
import { serve } from "foundry-agent-host";
import { StorageError } from "foundry-agent-host/storage";
import { requestValidator } from "./agent.js";
import { findRecords, keepRecord } from "./audit.js";
import { settings } from "./settings.js";
import { Signer } from "./signing.js";

const { CONFIDENCE_THRESHOLD: threshold, MODEL_DEPLOYMENT: deployment, KEY_VAULT_URL: vaultUrl } = settings;
// OpenAI's client is slow to import, so only a validator with a model does.
const model = deployment ? new (await import("./model.js")).ModelReviewer(deployment) : undefined;
const signer = vaultUrl ? new Signer(vaultUrl) : undefined;

const host = await serve(requestValidator({ threshold, model, signer }), {
  onStart: ({ credential }) => signer?.loadKey(credential),
  health: model ? { model: (signal) => model.ping(signal) } : {},
  audit: keepRecord,
});

// Foundry's gateway forwards GET /invocations/*, and no route of an agent's own.
host.app.get("/invocations/audit", async ({ req, json }) => {
  const { correlationId, after } = req.query();
  if (!correlationId) return json({ detail: "The query needs a correlationId." }, 400);
  try {
    return json(await findRecords(correlationId, after));
  } catch (error) {
    if (error instanceof StorageError && error.code === "invalid") return json({ detail: error.message }, 400);
    throw error;
  }
});
