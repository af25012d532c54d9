// The same graph twice: a ring of 20 nodes that each add one to a counter. The last node goes round again or ends the run.
import { Annotation, END, START, StateGraph } from '@langchain/langgraph'
import { AgentCoreEngine, defineWorkflow, type ExecutionOptions, route } from '../../src/agent/index.ts'

export const NODES = 20

/** Runs the graph once, and resolves to the number of nodes visited. */
export type Walk = (visits: number) => Promise<number>

const ids = Array.from({ length: NODES }, (_, index) => `node_${index}`)
const increment = async (state: { count: number }) => ({ count: state.count + 1 })
const isDone = (state: { count: number; visits: number }) => state.count >= state.visits

export function stepward(maxNodeVisits: number, execution?: ExecutionOptions): Walk {
  const again = [{ when: isDone, complete: (state: { count: number }) => state.count }, route('node_0')]
  const nodes = ids.map((id, index) => ({
    id,
    run: increment,
    routes: index < NODES - 1 ? [route(`node_${index + 1}`)] : again,
  }))
  const agent = new AgentCoreEngine({ workflow: defineWorkflow({ id: 'ring', nodes, maxNodeVisits }), execution })
  return (visits) => agent.run({ count: 0, visits })
}

/** With no checkpointer and no tracing, which is its fastest. */
export function langGraph(maxNodeVisits: number): Walk {
  const builder = new StateGraph(Annotation.Root({ count: Annotation<number>, visits: Annotation<number> }))
  for (const id of ids) builder.addNode(id, increment)
  for (const [index, id] of ids.entries()) builder.addEdge(ids[index - 1] ?? START, id)
  builder.addConditionalEdges(ids.at(-1), (state) => (isDone(state) ? END : 'node_0'), [END, 'node_0'])
  const graph = builder.compile()
  return async (visits) => (await graph.invoke({ count: 0, visits }, { recursionLimit: maxNodeVisits + 1 })).count
}
