// Gives each test to the action that is to run it.
import { type Action, keepsRows, type Test } from '../original.ts';
import { fullName } from '../sql/table-name.ts';
import type { Node } from './manifest.ts';
import { type DbtProject, tableOf } from './project.ts';
import { freshnessOf, testsOf } from './tests.ts';

/** How many steps lie above each action. */
function depthsOf(actions: Action[]): Map<string, number> {
  const depths = new Map<string, number>();
  const below = new Map(actions.map(({ id }) => [id, [] as string[]]));
  const waiting = new Map(
    actions.map(({ id, dependencies }) => [id, new Set(dependencies.filter((one) => below.has(one)))]),
  );
  for (const [id, parents] of waiting) {
    if (parents.size === 0) depths.set(id, 0);
    for (const parent of parents) below.get(parent)!.push(id);
  }
  // A map's iterator also visits what is added on the way.
  for (const [id, depth] of depths) {
    for (const child of below.get(id)!) {
      waiting.get(child)!.delete(id);
      if (waiting.get(child)!.size === 0) depths.set(child, depth + 1);
    }
  }
  return depths;
}

class Hosts {
  /** New actions that only run tests, for tables that no other action builds, and no reader can test. */
  readonly added: Action[] = [];
  private readonly project: DbtProject;
  private readonly built: Map<string, Action>;
  private readonly depths: Map<string, number>;
  /** The actions that read each node, with those that run first at the front. */
  private readonly readers = new Map<string, Action[]>();
  private readonly ownJobs = new Map<string, Action>();

  constructor(actions: Action[], project: DbtProject) {
    const models = actions.filter(({ kind }) => kind === 'model' || kind === 'seed');
    this.project = project;
    this.built = new Map(models.map((action) => [action.id, action]));
    this.depths = depthsOf(actions);
    for (const action of models.sort((a, b) => this.depthOf(b.id) - this.depthOf(a.id)))
      for (const id of new Set(action.dependencies)) this.readers.set(id, [action, ...(this.readers.get(id) ?? [])]);
  }

  private depthOf(id: string): number {
    return this.depths.get(id) ?? -1;
  }

  private ownJob(node: Node): Action {
    const table = tableOf(node);
    const name = `${table.name.replace('*', 'all')}_checks`;
    const scripts = ['-- This job only runs the checks in its header.'];
    const action: Action = {
      kind: 'operation',
      id: `checks.${node.unique_id}`,
      table: { ...table, name },
      dependencies: [],
      tags: [],
      tests: [],
      scripts,
    };
    this.added.push(action);
    this.ownJobs.set(node.unique_id, action);
    for (const reader of this.readers.get(node.unique_id) ?? [])
      reader.dependencies = [...reader.dependencies, action.id];
    return action;
  }

  /**
   * A source's failed test stops all its readers before they write. A reader's check comes after its own write and holds
   * up only what lies below it, which is as good only for a sole reader that keeps no rows.
   */
  private hostOf(subject: Node, tests: Test[]): Action {
    const [first, ...others] = this.readers.get(subject.unique_id) ?? [];
    const stops = subject.resource_type === 'source' && tests.some(({ severity }) => severity === 'checks');
    const isEnough = !stops || (others.length === 0 && first?.kind === 'model' && !keepsRows(first.strategy));
    return this.ownJobs.get(subject.unique_id) ?? (first && isEnough ? first : this.ownJob(subject));
  }

  /** The node that a test is of. For one that reads several, that is the last to be built. */
  subjectOf(test: Node): Node {
    const [, call = ''] = /((?:ref|source)\([^()]*\))/.exec(String(test.test_metadata?.kwargs.model)) ?? [];
    const [last = ''] = test.depends_on.nodes.toSorted((a, b) => this.depthOf(b) - this.depthOf(a));
    return (
      this.project.node(test.attached_node ?? '') ?? this.project.referred(call) ?? this.project.node(last) ?? test
    );
  }

  add(subject: Node, tests: Test[]): void {
    const own = this.built.get(subject.unique_id);
    if (own) return void own.tests.push(...tests);
    if (tests.length === 0) return;
    const isTable = subject.resource_type !== 'test' && !this.project.inlined.has(subject.unique_id);
    const host = this.hostOf(subject, tests);
    const table = isTable ? fullName(tableOf(subject)) : undefined;
    host.tests.push(...tests.map((test) => ({ ...test, group: { table, ...test.group } })));
  }
}

/** Returns the actions that had to be added. */
export function placeTests(actions: Action[], project: DbtProject): Action[] {
  const hosts = new Hosts(actions, project);
  const { nodes, sources } = project.manifest;
  for (const test of Object.values(nodes).filter(
    (node) => node.resource_type === 'test' && node.config.enabled !== false,
  )) {
    const subject = hosts.subjectOf(test);
    // An ephemeral model that stays inside its readers is in the test's SQL too.
    const tests = testsOf(
      project.inlined.has(subject.unique_id) ? { ...test, test_metadata: undefined } : test,
      project,
    );
    if (tests) hosts.add(subject, tests);
    else
      project.addTodo(
        subject,
        `The manifest does not have the SQL of its test ${test.name}. Import one from \`dbt compile\`.`,
      );
    if (test.config.store_failures)
      project.addTodo(
        subject,
        'Its tests no longer store their failures in tables. `noroshi why` gives the query for them.',
      );
  }
  for (const source of Object.values(sources)) hosts.add(source, freshnessOf(source, project));
  return hosts.added;
}
