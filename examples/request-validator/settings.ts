import { z } from "zod";

const Settings = z.object({
  CONFIDENCE_THRESHOLD: z.coerce.number("must be a number from 0 to 1, such as 0.6").min(0).max(1).default(0.6),
  MODEL_DEPLOYMENT: z.string().optional(),
  KEY_VAULT_URL: z
    .url({ abort: true })
    .refine((url) => /^(https:|http:\/\/(127\.0\.0\.1|localhost):\d+\/)/.test(new URL(url).href), "must be HTTPS")
    .optional(),
});

// azd passes a variable that has no value as an empty one.
const variables = Object.entries(process.env).map(([name, value]) => [name, value?.trim() || undefined]);
const { data, error } = Settings.safeParse(Object.fromEntries(variables));
if (error) {
  for (const { path, message } of error.issues) console.error(`${path.join()}: ${message}`);
  process.exit(1);
}

export const settings = data;
