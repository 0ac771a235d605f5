/** How the tasks of a native executor differ from those of a `defineAgent` agent. */
export interface TaskStyle {
  /** Stores streamed text as one part, and keeps progress out of the history. */
  compact: boolean;
  /** The status text when the host fails a task. The correlation id leads to the details, which are in the log. */
  explain(cause: string, correlationId: string): string;
}

export const NATIVE_STYLE: TaskStyle = {
  compact: false,
  explain: (cause, correlationId) => `${cause} Correlation id: ${correlationId}`,
};
