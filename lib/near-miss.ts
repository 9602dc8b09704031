/** Whether at most `edits` insertions, deletions, changes or swaps turn one text into the other. */
export function isWithinEdits(a: string, b: string, edits: number): boolean {
  if (Math.abs(a.length - b.length) > edits) return false;
  let same = 0;
  while (same < a.length && a[same] === b[same]) same++;
  if (same === a.length && same === b.length) return true;
  if (edits === 0) return false;
  const after = (i: number, j: number): boolean => isWithinEdits(a.slice(same + i), b.slice(same + j), edits - 1);
  return (
    after(1, 1) || after(1, 0) || after(0, 1) || (a[same] === b[same + 1] && a[same + 1] === b[same] && after(2, 2))
  );
}

/** The candidate that `word` is most likely a slip for. */
function nearest(word: string, candidates: readonly string[]): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[_-]/g, '');
  const [sought, plains] = [plain(word), candidates.map(plain)];
  for (let edits = 0; edits <= (word.length > 5 ? 2 : 1); edits++) {
    const index = plains.findIndex((candidate) => isWithinEdits(sought, candidate, edits));
    if (index !== -1) return candidates[index];
  }
  return undefined;
}

/** ` Did you mean `x`?`, or nothing. */
export function didYouMean(word: string, candidates: readonly string[]): string {
  const found = nearest(word, candidates);
  return found === undefined ? '' : ` Did you mean \`${found}\`?`;
}
