import type { FunctionTable } from './signature.ts';

// The functions of BigQuery ML and AI. Their options change often, so only their results are described: the analyser
// lets them take any arguments, named or not.

const generated = (type: string): string => `ANY... -> STRUCT<result ${type}, full_response JSON, status STRING>`;

export const MODEL_FUNCTIONS: FunctionTable = {
  'AI.GENERATE_BOOL': generated('BOOL'),
  'AI.GENERATE_DOUBLE': generated('FLOAT64'),
  'AI.GENERATE_INT': generated('INT64'),
  'AI.COUNT_TOKENS': 'ANY... -> STRUCT<result INT64, full_response JSON>',
  'AI.EMBED': 'ANY... -> STRUCT<result ARRAY<FLOAT64>, status STRING>',
  'AI.IF': 'ANY... -> BOOL',
  'AI.SCORE, AI.SIMILARITY, ML.DISTANCE, ML.LP_NORM': 'ANY... -> FLOAT64',
  'ML.BUCKETIZE': 'ANY... -> STRING',
  'ML.HASH_BUCKETIZE': 'ANY... -> INT64',
  'ML.NGRAMS': 'ANY... -> ARRAY<STRING>',
  'ML.NORMALIZER': 'ANY... -> ARRAY<FLOAT64>',
  // The types of these depend on the values of their arguments.
  'AI.CLASSIFY, AI.GENERATE, ML.FEATURE_CROSS, ML.POLYNOMIAL_EXPAND, ML.TFDV_VALIDATE': 'ANY... -> UNKNOWN',
  'ML.CONVERT_COLOR_SPACE, ML.CONVERT_IMAGE_TYPE, ML.DECODE_IMAGE, ML.RESIZE_IMAGE': 'ANY... -> UNKNOWN',
};

export const MODEL_AGGREGATES: FunctionTable = { 'AI.AGG': 'ANY... -> STRING' };

export const MODEL_WINDOW_FUNCTIONS: FunctionTable = {
  'ML.MAX_ABS_SCALER, ML.MIN_MAX_SCALER, ML.ROBUST_SCALER, ML.STANDARD_SCALER': 'ANY... -> FLOAT64',
  'ML.BAG_OF_WORDS, ML.MULTI_HOT_ENCODER, ML.ONE_HOT_ENCODER, ML.TF_IDF':
    'ANY... -> ARRAY<STRUCT<index INT64, value FLOAT64>>',
  'ML.IMPUTER': 'ANY... -> UNKNOWN',
  'ML.LABEL_ENCODER': 'ANY... -> INT64',
  'ML.QUANTILE_BUCKETIZE': 'ANY... -> STRING',
};
