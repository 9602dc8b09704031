import { posix } from 'node:path';
import { compileIngest } from '../ingest/compile.ts';
import type { IngestJobBlock } from '../schemas.ts';
import { type Context, type Draft, draftOf, type Origin, plainUse } from './parsed-job.ts';
import { targetOf } from './target.ts';

export function ingestDraft(origin: Origin, table: string, block: IngestJobBlock, context: Context): Draft {
  const draft = draftOf(origin, 'ingest');
  const { spec, columnDescriptions } = compileIngest(block, {
    calendar: context.calendar,
    placeOf: origin.placeOf,
    moduleOf(path, namedAt) {
      draft.code = { path: posix.join(posix.dirname(origin.file), path), namedAt };
      return path;
    },
  });
  const described = { ...columnDescriptions, ...block.column_descriptions };
  const target = targetOf(
    table,
    { ...block, column_descriptions: Object.keys(described).length > 0 ? described : undefined },
    draft,
    context,
  );
  draft.uses.push(plainUse(table, 'change', origin.placeOf));
  draft.serial = spec.write === 'table';
  draft.action = (respell, module) => ({
    kind: 'ingest',
    target: target(respell),
    spec: spec.transform ? { ...spec, transform: module } : spec,
  });
  return draft;
}
