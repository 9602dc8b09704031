// What is read of `dataform compile --json`, which prints Dataform's CompiledGraph and leaves out all that is empty.
import * as z from 'zod';
import type { Format } from '../read-json.ts';

const text = z.string().optional();
const flag = z.boolean().optional();
const texts = z.array(z.string()).default([]);
const names = z.record(z.string(), z.string()).default({});
/** By its name, or in older versions its number. */
const choice = z.union([z.string(), z.number()]).optional();

/** In a project with no default dataset, an operation may have none. */
const target = z.object({ database: text, schema: text, name: z.string().min(1) });

const action = z.object({
  target,
  dependencyTargets: z.array(target).default([]),
  disabled: flag,
  tags: texts,
  fileName: text,
  jitCode: text,
  actionDescriptor: z
    .object({
      description: text,
      reservation: text,
      columns: z.array(z.object({ path: texts, description: text, bigqueryPolicyTags: texts })).default([]),
    })
    .prefault({}),
});

const table = action.extend({
  type: text,
  enumType: choice,
  materialized: flag,
  protected: flag,
  query: z.string().default(''),
  incrementalQuery: text,
  where: text,
  uniqueKey: texts,
  incrementalStrategy: choice,
  onSchemaChange: choice,
  preOps: texts,
  postOps: texts,
  incrementalPreOps: texts,
  incrementalPostOps: texts,
  bigquery: z
    .object({
      partitionBy: text,
      clusterBy: texts,
      updatePartitionFilter: text,
      incrementalPredicates: texts,
      labels: names,
      partitionExpirationDays: z.number().optional(),
      requirePartitionFilter: flag,
      additionalOptions: names,
      storageUri: text,
    })
    .prefault({}),
});

const assertion = action.extend({ query: z.string().default(''), parentAction: target.optional() });
const others = z.array(action).default([]);

const graph = z.object({
  projectConfig: z.object({
    warehouse: text,
    defaultDatabase: text,
    defaultSchema: text,
    defaultLocation: text,
    defaultReservation: text,
  }),
  graphErrors: z
    .object({ compilationErrors: z.array(z.object({ fileName: text, message: text })).default([]) })
    .prefault({}),
  tables: z.array(table).default([]),
  operations: z.array(action.extend({ queries: texts, hasOutput: flag })).default([]),
  assertions: z.array(assertion).default([]),
  declarations: others,
  notebooks: others,
  dataPreparations: others,
  propertyGraphs: others,
  tests: z
    .array(z.object({ name: z.string(), testQuery: text, expectedOutputQuery: text, disabled: flag }))
    .default([]),
});

export type Graph = z.infer<typeof graph>;
export type Target = z.infer<typeof target>;
export type GraphAction = z.infer<typeof action>;
export type GraphTable = z.infer<typeof table>;
export type Assertion = z.infer<typeof assertion>;

export const GRAPH: Format<Graph> = {
  what: "Dataform's graph",
  advice: 'In the Dataform project, run `dataform compile --json > graph.json`, and import that file.',
  schema: graph,
};
