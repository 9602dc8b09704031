import { openRun } from '../../lib/engine/runs.ts';
import { storeRevision, switchRevision } from '../revisions/publish.ts';
import { recoveryData } from '../../lib/engine/rules/messages.ts';
import { MINUTE } from '../../lib/time/duration.ts';
import { runOf } from '../../lib/time/runs.ts';
import { UserError } from '../../lib/user-error.ts';
import { FIRST_RUN, SECOND_RUN } from './pipeline.ts';
import { expectJob, expectRows, rowsOf, type Trial } from './smoke-test.ts';

export interface Check {
  title: string;
  /** Where to look if it fails. */
  needs: string;
  skipped?: (trial: Trial) => string | undefined;
  /** Throws if it fails. It may count on the checks before it. */
  run: (trial: Trial) => Promise<void>;
}

export const rawFileOf = (name: string): string => `${name}/${FIRST_RUN}.csv`;

export const CHECKS: Check[] = [
  {
    title: 'a pipeline is deployed',
    needs: 'your access to the flag bucket and to Firestore',
    async run({ ports, manifest, publisher }) {
      await storeRevision(ports, manifest);
      await switchRevision(ports, manifest, publisher);
    },
  },
  {
    title: 'a message opens a run, which writes a table',
    needs: 'the subscriptions, and the logs of the dispatcher and job functions',
    async run(trial) {
      const { ports, name } = trial;
      await ports.bus.publish('events', { data: recoveryData({ pipeline: name, run: FIRST_RUN }), attributes: {} });
      await expectJob(trial, FIRST_RUN, 'plain');
      await expectRows(trial, `SELECT COUNT(*), MAX(day) FROM ${name}.plain`, [[3, FIRST_RUN]]);
    },
  },
  {
    title: 'a partition is checked and written, and rows are merged',
    needs: "the job function's access to the staging dataset",
    async run(trial) {
      for (const table of ['by_day', 'merged']) {
        await expectJob(trial, FIRST_RUN, table);
        await expectRows(trial, `SELECT COUNT(*), MAX(day) FROM ${trial.name}.${table}`, [[3, FIRST_RUN]]);
      }
    },
  },
  {
    title: 'a script runs in a transaction',
    needs: 'the logs of the job function',
    async run(trial) {
      await expectJob(trial, FIRST_RUN, 'totals');
      await expectRows(trial, `SELECT day, total FROM ${trial.name}.totals`, [[FIRST_RUN, 6]]);
    },
  },
  {
    title: 'a job fails, and one message recovers it and the job behind it',
    needs: 'your access to the jobs topic, and the logs of the job function',
    async run(trial) {
      const { ports, name } = trial;
      const { attempt, error } = await expectJob(trial, FIRST_RUN, 'fails', { state: 'failed' });
      if (!error?.includes('late')) throw new UserError(`it should have missed the table late, but: ${error}`);
      await rowsOf(trial, `CREATE TABLE ${name}.late AS SELECT 7 AS id`);
      const data = recoveryData({ pipeline: name, run: FIRST_RUN, job: `${name}.fails` });
      await ports.bus.publish('jobs', { data, attributes: {} });
      await expectJob(trial, FIRST_RUN, 'fails', { after: attempt });
      await expectJob(trial, FIRST_RUN, 'follows');
      await expectRows(trial, `SELECT id FROM ${name}.follows`, [[7]]);
    },
  },
  {
    title: 'a raw file is loaded',
    needs: "the raw bucket's notification, and the logs of the job and chunk functions",
    skipped: ({ rawIsTaken }) => rawIsTaken,
    async run(trial) {
      const { ports, name } = trial;
      const { attempt } = await expectJob(trial, FIRST_RUN, 'loaded');
      const csv = 'id,note,seen\n1,"烽火,\n""lit""",2020-01-01 09:00:00+09:00\n2,"",\n3,,\n';
      await ports.objects.raw.write(rawFileOf(name), csv, { ifGeneration: '0' });
      await expectJob(trial, FIRST_RUN, 'loaded', { after: attempt });
      await expectRows(trial, `SELECT id, note, seen FROM ${name}.loaded ORDER BY id`, [
        [1, '烽火,\n"lit"', '2020-01-01T00:00:00Z'],
        [2, '', null],
        [3, null, null],
      ]);
    },
  },
  {
    title: 'the sweep starts a run that no message announced',
    needs: "Cloud Scheduler's job for the sweep",
    async run(trial) {
      const { ports, name, manifest, publisher } = trial;
      // Dated a minute back, the record is due at the next sweep.
      const earlier = { ...ports, clock: { now: () => ports.clock.now() - MINUTE } };
      await openRun(earlier, manifest, runOf(manifest.calendar, SECOND_RUN), { origin: 'person', by: publisher.by });
      for (const table of ['plain', 'by_day', 'merged']) await expectJob(trial, SECOND_RUN, table);
      await expectRows(trial, `SELECT COUNT(*), COUNT(DISTINCT day) FROM ${name}.by_day`, [[6, 2]]);
      await expectRows(trial, `SELECT COUNT(*), MIN(day) FROM ${name}.merged`, [[3, SECOND_RUN]]);
    },
  },
];
