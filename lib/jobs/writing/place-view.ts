import { viewOverProtected } from './changed-way.ts';
import { isNested, withKeptDescriptions } from './descriptions.ts';
import { hiddenPoliciesRefusal } from './hidden-policies.ts';
import { newOptions, replaceViewAs } from './layout.ts';
import type { PlacementRules } from './placement.ts';
import { labelsOf } from './ways.ts';

export const viewRules: PlacementRules<'view'> = {
  kind: 'view',
  replaces: () => true,
  refusal: ({ target, existing }) =>
    hiddenPoliciesRefusal(target.table, existing) ??
    (existing?.protected ? viewOverProtected(target.table) : undefined),
  statements({ target, placement, existing, columns, clearance }) {
    const described = withKeptDescriptions(target, existing, columns);
    const options = newOptions(target, existing, labelsOf(clearance.marks));
    const ofFields = Object.entries(described.columnDescriptions ?? {}).filter(isNested);
    return {
      commit: replaceViewAs(described, columns, options) + placement.query,
      described: ofFields.length > 0 ? Object.fromEntries(ofFields) : undefined,
    };
  },
};
