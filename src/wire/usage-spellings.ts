/** Paths in snake_case, in the order that they are tried. Each name is also read in camelCase. */
export type Spellings = readonly string[]

const under = (parents: Spellings, names: Spellings): Spellings =>
  parents.flatMap((parent) => names.map((name) => `${parent}.${name}`))

/** OpenAI's chat and responses APIs, then the AI SDK and LangChain. */
const INPUT_DETAILS = ['prompt_tokens_details', 'input_tokens_details', 'input_token_details']
const OUTPUT_DETAILS = ['completion_tokens_details', 'output_tokens_details', 'output_token_details']

/** Anthropic and Bedrock count cached tokens beside `input_tokens`, not within it. */
const CACHE_READ_BESIDE = ['cache_read_input_tokens', 'cache_read_input_token_count']
const CACHE_WRITE_BESIDE = ['cache_creation_input_tokens', 'cache_write_input_tokens', 'cache_write_input_token_count']

const modality = (name: string, details: Spellings, geminiList: string): Spellings => [
  ...under(details, [`${name}_tokens`, name]),
  `${geminiList}.${name.toUpperCase()}.token_count`,
]

export const USAGE_SPELLINGS = {
  /** Where a whole response keeps its usage. */
  holder: ['usage', 'usage_metadata'],
  model: [
    'model',
    'model_version',
    'response.model_id',
    'model_id',
    'model.model_id',
    ...under(['response_metadata'], ['model_name', 'model']),
  ],
  requestModel: ['request_model', 'model.model_id'],
  provider: ['provider', 'model.provider'],

  /** These always include cached tokens. */
  prompt: ['prompt_tokens', 'prompt_token_count', 'prompt_eval_count'],
  input: ['input_tokens', 'input_tokens.total', 'billed_units.input_tokens'],
  cacheReadBeside: CACHE_READ_BESIDE,
  cacheWriteBeside: CACHE_WRITE_BESIDE,
  output: [
    'output_tokens',
    'output_tokens.total',
    'completion_tokens',
    'candidates_token_count',
    'response_token_count',
    'billed_units.output_tokens',
    'eval_count',
  ],
  /** Gemini bills these as input and as output, and counts them apart. */
  inputBeside: ['tool_use_prompt_token_count'],
  outputBeside: ['thoughts_token_count'],
  /** The AI SDK gives an embedding's count as `tokens`. */
  total: ['total_tokens', 'total_token_count', 'tokens'],

  inputParts: {
    cache_read: [
      ...CACHE_READ_BESIDE,
      ...under([...INPUT_DETAILS, 'input_details'], ['cached_tokens', 'cache_read_tokens', 'cache_read']),
      'input_tokens.cache_read',
      'cached_input_tokens',
      'cached_content_token_count',
      'prompt_cache_hit_tokens',
      'cache_read_tokens',
      'cached_tokens',
    ],
    cache_write: [
      ...CACHE_WRITE_BESIDE,
      ...under([...INPUT_DETAILS, 'input_details'], ['cache_write_tokens', 'cache_creation']),
      'input_tokens.cache_write',
      'cache_write_tokens',
    ],
    cache_write_1h: [
      'cache_creation.ephemeral_1h_input_tokens',
      'raw.cache_creation.ephemeral_1h_input_tokens',
      'cache_details.1h.input_tokens',
      'input_details.cache_write_1h',
    ],
    audio: modality('audio', INPUT_DETAILS, 'prompt_tokens_details'),
    image: modality('image', INPUT_DETAILS, 'prompt_tokens_details'),
    video: modality('video', INPUT_DETAILS, 'prompt_tokens_details'),
  },
  outputParts: {
    reasoning: [
      ...under(OUTPUT_DETAILS, ['reasoning_tokens', 'thinking_tokens', 'reasoning']),
      'output_tokens.reasoning',
      'reasoning_tokens',
      'thoughts_token_count',
    ],
    audio: modality('audio', OUTPUT_DETAILS, 'candidates_tokens_details'),
    image: modality('image', OUTPUT_DETAILS, 'candidates_tokens_details'),
  },
} satisfies Record<string, Spellings | Record<string, Spellings>>
