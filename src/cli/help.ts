/** The end of a command's `--help`, for `addHelpText("after", ...)`: each command line under what it does. */
export function examples(list: Record<string, string>): string {
  const entries = Object.entries(list).map(([purpose, line]) => `  # ${purpose}\n  ${line}`);
  return `\nExamples:\n${entries.join("\n\n")}`;
}
