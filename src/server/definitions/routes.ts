import { jsonResponse } from '../http/answers.ts'
import { checkedDocument } from '../http/inputs.ts'
import { route } from '../http/route.ts'
import { checkAllowed, checkMayChooseVersion, checkMayPublish, listAllowedDefinitions } from '../projects/key-limits.ts'
import { currentVersion, publishDefinition, resolveDefinition, setCurrentVersion } from './client.ts'

export const definitionRoutes = [
  route({
    name: 'publishDefinition',
    method: 'POST',
    path: '/definitions',
    summary: 'Store a version of a definition, or find the one that has this body',
    access: ['write'],
    limits: 'refuses',
    body: 'DefinitionRequest',
    answer: 'PublishedDefinition',
    async handle({ platform, caller, project, body }) {
      const document = checkedDocument(body)
      await checkMayPublish(caller, project, document)
      return publishDefinition(platform, project, document)
    },
  }),
  route({
    name: 'listDefinitions',
    method: 'GET',
    path: '/definitions',
    summary: 'List the versions of one definition or of all; a Link header leads to any that did not fit',
    access: ['read'],
    limits: 'hides',
    query: 'DefinitionsQuery',
    answer: 'DefinitionList',
    async handle({ caller, project, query, request }) {
      const { definitions, cursor } = await listAllowedDefinitions(caller, project, query)
      if (!cursor) return definitions
      const next = new URL(request.url)
      next.searchParams.set('cursor', cursor)
      return jsonResponse(definitions, 200, { link: `<${next.pathname}${next.search}>; rel="next"` })
    },
  }),
  route({
    name: 'getDefinition',
    method: 'GET',
    path: '/definitions/:definition_id',
    summary: 'Read a version of a definition, by default the current one',
    access: ['read'],
    limits: 'refuses',
    query: 'VersionQuery',
    answer: 'StoredDefinition',
    async handle({ platform, caller, project, params: { definition_id }, query }) {
      checkAllowed(caller, 'definitions', definition_id, 'definition_id')
      const current = await currentVersion(platform, project, definition_id)
      const definition = await resolveDefinition(platform, project, definition_id, query.version ?? current)
      return { ...definition, current: definition.version === current }
    },
  }),
  route({
    name: 'setCurrentVersion',
    method: 'PUT',
    path: '/definitions/:definition_id/current',
    summary: 'Choose the version that starts take, until a new one is stored',
    access: ['write'],
    limits: 'refuses',
    body: 'CurrentRequest',
    answer: 'StoredDefinition',
    handle({ platform, caller, project, params: { definition_id }, body }) {
      checkMayChooseVersion(caller, definition_id)
      return setCurrentVersion(platform, project, definition_id, body.version)
    },
  }),
]
