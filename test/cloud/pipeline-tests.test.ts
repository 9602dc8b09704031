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
        SELECT @run_date AS day, events.n FROM \`real-project.raw.events\``,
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

  test('refuses dynamic SQL before anything is sent', async () => {
    const { code, stdout, sent } = await testOnBigQuery({
      'pipelines/d/wipe.sql': "/* noroshi\nwrites: d.t\n*/\nEXECUTE IMMEDIATE 'TRUNCATE TABLE d.t'",
      'pipelines/tests/t.yaml': 'given: {d.t: [{n: 1}]}\nexpect: {d.t: []}',
    });
    expect({ code, sent }).toEqual({ code: 2, sent: [] });
    expect(stdout).toContain("pipelines/d/wipe.sql:4: EXECUTE IMMEDIATE can't be kept inside");
  });
});
