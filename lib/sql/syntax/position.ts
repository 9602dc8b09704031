/** Both from 1. A column counts characters, so a tab or an emoji is one. */
export interface Position {
  line: number;
  column: number;
}

/** The offset at which each line starts. A line ends in LF, CRLF or CR. */
export function lineStarts(text: string): number[] {
  const starts = [0];
  for (const ending of text.matchAll(/\r\n?|\n/g)) starts.push(ending.index + ending[0].length);
  return starts;
}

export function lineOf(starts: readonly number[], offset: number): number {
  let [low, high] = [0, starts.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (starts[middle]! <= offset) low = middle;
    else high = middle;
  }
  return low + 1;
}

/** Pass `starts` when asking about one text many times. */
export function positionAt(text: string, offset: number, starts: readonly number[] = lineStarts(text)): Position {
  const line = lineOf(starts, offset);
  return { line, column: Array.from(text.slice(starts[line - 1], offset)).length + 1 };
}

/** From 1. */
export const lineAt = (text: string, offset: number): number => lineOf(lineStarts(text), offset);
