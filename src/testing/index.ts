/** `stepward/testing`: your workflows on the real engine, in this process, on a virtual clock. */
export { createTestEngine, type TestEngine, type TestEngineOptions } from './engine.ts'
