/** Fields whose value is one of a few words. */
const WORDS = new Set([
  'state',
  'kind',
  'step',
  'reason',
  'outcome',
  'origin',
  'unannounced',
  'again',
  'retry',
  'bucket',
]);
/** Fields that map names to values. */
const MAPS = new Set(['consumed', 'tables']);

/** What a stored record holds, whatever its format: `job.live.ending`, `job.live.ending.reason=timeout` and so on. */
export function traitsOf(record: { kind: string }): string[] {
  return [...new Set(traitsAt(record.kind, record))].sort();
}

function traitsAt(path: string, value: unknown): string[] {
  const field = path.slice(path.lastIndexOf('.') + 1);
  if (typeof value === 'string' && WORDS.has(field)) return [path, `${path}=${value}`];
  if (typeof value !== 'object' || value === null) return [path];
  if (Array.isArray(value) || MAPS.has(field))
    return Object.values(value).flatMap((item) => traitsAt(`${path}[]`, item));
  return [path, ...Object.entries(value).flatMap(([name, inner]) => traitsAt(`${path}.${name}`, inner))];
}
