import { expect, onTestFinished, test } from 'vitest';
import { tablesOf } from '../../lib/sql/effects/script.ts';
import { repositoryOn } from './rig/repository.ts';
import { startServices } from './rig/services.ts';
import { describeCloud, emulators } from './rig/suite.ts';
import { standardTopology } from './rig/topology.ts';

async function testOnBigQuery(files: Record<string, string>) {
  const services = await startServices({ emulators, topology: standardTopology(), pubsub: 'instant' });
  onTestFinished(() => services.close());
  const outcome = await repositoryOn(services, files).noroshi('test');
  return { ...outcome, sent: services.bigquery.jobs().map(({ resource }) => resource.configuration.query.query) };
}

describeCloud('test --env', () => {
  test('names only throwaway datasets, and drops them', async () => {
    const { code, stdout, sent } = await testOnBigQuery({
      'pipelines/log/events.sql': `/* noroshi\nwrite: partition\npartition_by: day\nchecks: {sql: SELECT 1 FROM this WHERE n < 0}\n*/
        SELECT @run_date AS day, events.n FROM \`real-project\`.raw.events`,
      'pipelines/log/add.sql':
        'CREATE TABLE IF NOT EXISTS mart.sums (n INT64); INSERT mart.sums SELECT SUM(n) FROM log.events',
      'pipelines/tests/t.yaml': 'run: 2027-01-02\ngiven: {raw.events: [{n: 1}, {n: 2}]}\nexpect: {mart.sums: [{n: 3}]}',
    });
    expect(code, stdout).toBe(0);
    const named = (verb: string) =>
      new Set(sent.flatMap((sql) => new RegExp(`^${verb} SCHEMA.*\`(.+)\``).exec(sql)?.[1] ?? []));
    const used = sent.flatMap((sql) => Object.values(tablesOf(sql)).flat()).map((table) => table.split('.')[0]);
    expect(new Set(used)).toEqual(named('CREATE'));
    expect(named('DROP')).toEqual(named('CREATE'));
    expect([...named('CREATE')]).toEqual(Array(4).fill(expect.stringMatching(/^noroshi_test_/)));
  });

  test('makes the sources that a test uses, in those datasets too', async () => {
    const { code, stdout, sent } = await testOnBigQuery({
      'sources.sql': `CREATE TABLE \`real-project.raw.orders\` (id INT64, price NUMERIC); CREATE TABLE raw.refunds (id INT64);
        CREATE TABLE raw.unused (id INT64); CREATE FUNCTION util.net(price NUMERIC) AS (price / 2)`,
      'pipelines/pipeline.yaml': 'sources: [../sources.sql]',
      'pipelines/d/kept.sql':
        'SELECT util.net(orders.price) AS net FROM raw.orders WHERE id NOT IN (SELECT id FROM raw.refunds)',
      'pipelines/tests/t.yaml': 'given: {raw.orders: [{price: 3}]}\nexpect: {d.kept: [{net: 1.5}]}',
    });
    expect(code, stdout).toBe(0);
    expect(sent.join('\n')).not.toMatch(/unused|real-project|\b(raw|util)\b/);
  });

  test('refuses dynamic SQL before anything is sent', async () => {
    const { code, stdout, sent } = await testOnBigQuery({
      'pipelines/d/wipe.sql': "/* noroshi\nwrites: d.t\n*/\nEXECUTE IMMEDIATE 'TRUNCATE TABLE d.t'",
      'pipelines/tests/t.yaml': 'given: {d.t: [{n: 1}]}\nexpect: {d.t: []}',
    });
    expect({ code, sent }).toEqual({ code: 2, sent: [] });
    expect(stdout).toContain("pipelines/d/wipe.sql:4: EXECUTE IMMEDIATE can't be kept inside");
  });
});
