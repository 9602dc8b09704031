/**
 * Calls `finish` for `root` after all that it needs, and for each of those likewise. It keeps its own stack, since a
 * chain of jobs may be too long for recursion.
 */
export function inputsFirst<T>(
  root: T,
  isDone: (item: T) => boolean,
  needs: (item: T) => T[],
  finish: (item: T) => void,
): void {
  for (const pending = [root]; pending.length > 0;) {
    const item = pending.at(-1)!;
    const missing = isDone(item) ? [] : needs(item).filter((one) => !isDone(one));
    for (const one of missing) pending.push(one);
    if (missing.length === 0 && !isDone(pending.pop()!)) finish(item);
  }
}
