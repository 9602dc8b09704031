// npx tsx test/sql/analysis/fuzz-main.ts [FIRST_SEED] [COUNT]
import { checkText, textFor } from './fuzz.ts';

const [first = 0, count = 200_000] = process.argv.slice(2).map(Number);
const counts = { valid: 0, refused: 0, failed: 0, slowestMs: 0 };
for (let seed = first; seed < first + count; seed++) {
  const sql = textFor(seed);
  const start = performance.now();
  try {
    counts[checkText(sql).length > 0 ? 'refused' : 'valid']++;
  } catch (error) {
    counts.failed++;
    console.log(`seed ${seed}: ${JSON.stringify(sql)}\n${(error as Error).stack!.split('\n', 3).join('\n')}`);
  }
  counts.slowestMs = Math.max(counts.slowestMs, Math.round(performance.now() - start));
}
console.log(counts);
process.exitCode = counts.failed > 0 ? 1 : 0;
