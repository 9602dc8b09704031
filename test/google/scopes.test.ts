import { expect, test } from 'vitest';
import { connect } from '../../lib/google/connect/bigquery.ts';

// Making the client sends nothing.
test("BigQuery's token may read Drive, for tables that are backed by Sheets", () => {
  expect(connect('p', '127.0.0.1:1').authClient).toMatchObject({
    scopes: ['https://www.googleapis.com/auth/bigquery', 'https://www.googleapis.com/auth/drive.readonly'],
  });
});
