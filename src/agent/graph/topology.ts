import { snapshot } from '../copies.ts'
import type { Graph } from './workflow.ts'

export interface TopologyNode {
  readonly id: string
  readonly description?: string
  readonly startsRound: boolean
}

export interface TopologyEdge {
  readonly from: string
  /** `null` for a route that ends the run. */
  readonly to: string | null
  readonly routeId?: string
  readonly conditionId?: string
  readonly description?: string
  readonly conditional: boolean
}

/** A workflow's nodes and routes, as frozen data. */
export class Topology {
  readonly workflowId: string
  readonly entryNodeId: string
  readonly nodes: readonly TopologyNode[]
  /** Each node's routes, in the order they are tried. */
  readonly edges: readonly TopologyEdge[]

  constructor(graph: Graph) {
    const nodes = graph.nodes.map(({ id, description, startsRound = false }) => ({ id, description, startsRound }))
    const edges = graph.nodes.flatMap((node) =>
      node.routes.map(({ id, conditionId, description, when, targetNodeId }) => ({
        from: node.id,
        to: targetNodeId ?? null,
        routeId: id,
        conditionId,
        description,
        conditional: when !== undefined,
      })),
    )
    this.workflowId = graph.id
    this.entryNodeId = graph.entry.id
    this.nodes = snapshot(nodes, true)
    this.edges = snapshot(edges, true)
    Object.freeze(this)
  }

  /** A Mermaid flowchart. Conditional routes are dotted and labelled. */
  toMermaid(): string {
    // Ids are positional because a node's own may be a Mermaid keyword, such as `end`.
    const names = new Map(this.nodes.map((node, index) => [node.id, `n${index}`]))
    const lines = [
      ...this.nodes.map((node) => `${names.get(node.id)}[${label(node.id)}]`),
      `start((start)) --> ${names.get(this.entryNodeId)}`,
      ...this.edges.map((edge) => {
        const text = edge.description ?? (edge.conditional ? (edge.routeId ?? edge.conditionId) : undefined)
        const arrow = `${edge.conditional ? '-.->' : '-->'}${text ? `|${label(text)}|` : ''}`
        return `${names.get(edge.from)} ${arrow} ${edge.to === null ? 'done((done))' : names.get(edge.to)}`
      }),
    ]
    return ['flowchart TD', ...lines].join('\n  ')
  }
}

/** Entity codes keep a label from being read as Mermaid, Markdown or HTML. */
function label(text: string): string {
  return `"${text.replace(/[^\p{L}\p{N} _.,?-]/gu, (character) => `#${character.codePointAt(0)};`)}"`
}
