// JSON Schemas of the YAML that users write, for their editors.
import { mkdirSync, writeFileSync } from 'node:fs';
import * as z from 'zod';
import { environmentsSchema } from '../cli/project/environment-schema.ts';
import { pipelineSchema } from '../lib/compiler/schemas.ts';

mkdirSync('dist/schemas', { recursive: true });
for (const [name, schema] of Object.entries({ noroshi: environmentsSchema, pipeline: pipelineSchema })) {
  const json = z.toJSONSchema(schema, { target: 'draft-7', io: 'input' });
  writeFileSync(`dist/schemas/${name}.json`, `${JSON.stringify(json, undefined, 2)}\n`);
}
