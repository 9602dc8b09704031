import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith, REPOSITORY } from '../cli/noroshi.ts';

const loading = (...modules: string[]) => modules.flatMap((name) => [`import '${name}';`, `await import('${name}');`]);

const GOOGLE = loading('@google-cloud/pubsub/build/src/v1/index.js', 'google-gax');
const LAPTOP = loading('@duckdb/node-api', 'lmdb');
const IMPURE = [
  ...GOOGLE,
  ...LAPTOP,
  ...loading('fs', 'node:fs/promises', 'node:child_process', 'node:timers/promises'),
  ...loading('../threads/node-threads.ts', '../nonce.ts', '../frontends/package-path.ts'),
  "export { randomUUID } from 'node:crypto';",
  "export { createRequire } from 'node:module';",
  ...['Date.now()', 'performance.now()', 'Math.random()', 'process.env', 'fetch(url)', 'setTimeout(f)'].map(
    (use) => `export default ${use};`,
  ),
];
const PURE_FOLDERS = ['compiler', 'engine', 'jobs', 'ports', 'sql', 'time', 'any-new-one'];

const FORBIDDEN = {
  ...Object.fromEntries(PURE_FOLDERS.map((folder) => [`lib/${folder}`, IMPURE])),
  'lib/google': LAPTOP,
  'lib/local': GOOGLE,
  'cli/commands': loading('@google-cloud/storage', '@duckdb/node-api'),
};

test('the linter refuses an SDK outside its adapters, and a file system, a clock or random numbers in a pure folder', () => {
  const cases = Object.entries(FORBIDDEN).flatMap(([folder, lines]) =>
    lines.map((line, at) => [`${folder}/${at}.ts`, line]),
  );
  const cwd = folderWith({
    ...Object.fromEntries(cases),
    '.oxlintrc.json': readFileSync(join(REPOSITORY, '.oxlintrc.json')),
    'lib/sql/allowed.ts': "export { createHash } from 'node:crypto';\nexport * from '../time/runs.ts';",
  });
  const oxlint = join(REPOSITORY, 'node_modules/oxlint/bin/oxlint');
  const { stdout } = spawnSync(process.execPath, [oxlint, '--format', 'json'], { cwd, encoding: 'utf8' });
  const restricted = JSON.parse(stdout).diagnostics.filter(({ code }) => code.includes('no-restricted-'));
  const refused = new Set(restricted.map(({ filename }) => filename));
  expect(cases.filter(([file]) => !refused.has(file))).toEqual([]);
  expect(refused).not.toContain('lib/sql/allowed.ts');
});
