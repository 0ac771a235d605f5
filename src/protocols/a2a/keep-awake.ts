import type { Hold, TaskRecords } from "../../foundry/task-records.js";
import type { Exchange } from "../../host/http/exchange.js";

/**
 * Foundry stops a sandbox that serves no request. From the moment that this request closes, a record keeps the sandbox
 * awake until the returned function is called. Work that ends before its request does costs no record.
 */
export function keepAwake(records: TaskRecords, { delivery }: Exchange): () => void {
  let isOver = false;
  let hold: Hold | undefined;
  delivery.onClose(() => {
    if (!isOver) hold = records.hold();
  });
  return () => {
    isOver = true;
    void hold?.release();
  };
}
