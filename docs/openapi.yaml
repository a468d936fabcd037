openapi: 3.0.3
info:
  title: Stint
  version: "1"
  description: >-
    JSON over HTTP on the service's http.sock. The caller's identity is that of the process on the socket.
    Answers may gain fields. An unknown field or query parameter in a request is refused. http.md is the guide.
servers:
  - url: http://stint
paths:
  /v1/jobs:
    post:
      operationId: submit
      summary: Submit a job
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/wait_for_room"
        - $ref: "#/components/parameters/library_key"
        - $ref: "#/components/parameters/resent_after"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewJob"}}}
      responses:
        "200":
          description: The key had been used, and this is its job
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        "201":
          description: The job is on disk
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: list
      summary: List jobs by id
      parameters:
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/queue"
        - $ref: "#/components/parameters/label"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/newest"
      responses:
        "200":
          description: A page
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/batch:
    post:
      operationId: submitBatch
      summary: Submit jobs in one commit
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/wait_for_room"
        - $ref: "#/components/parameters/library_key"
        - $ref: "#/components/parameters/resent_after"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}
      responses:
        "200":
          description: An answer or a problem for each job, in order
          content: {application/json: {schema: {$ref: "#/components/schemas/Answers"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/job:
    get:
      operationId: showByKey
      summary: Show the job that has one of the caller's keys
      parameters:
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/env"
      responses:
        "200":
          description: The job
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}:
    get:
      operationId: show
      summary: Show a job
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/env"
      responses:
        "200":
          description: The job
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}/result:
    get:
      operationId: result
      summary: Read a succeeded job's result
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/child"
      responses:
        "200":
          description: The result
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}/output/{stream}:
    get:
      operationId: readOutput
      summary: Read an attempt's output
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/attempt"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/follow"
      responses:
        "200":
          description: The output. Stint-Attempt names the attempt, or is 0 if none has started
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}/wait:
    get:
      operationId: wait
      summary: Wait until a job is final or unknown, by default for 30s
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/within"
      responses:
        "200":
          description: The job as it then stands
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}/events:
    get:
      operationId: jobEvents
      summary: List a job's latest events
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The events, oldest first
          content: {application/json: {schema: {$ref: "#/components/schemas/Events"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}/cancel:
    post:
      operationId: cancel
      summary: Ask that a job not run, or stop
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The job is final
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        "202":
          description: The request is on disk, and waits for the attempt or a resolve
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}/retry:
    post:
      operationId: retry
      summary: Make a new job from a final one
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The successor that an earlier retry made
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        "201":
          description: The new job
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}/resolve:
    post:
      operationId: resolve
      summary: Settle an unknown job
      parameters:
        - $ref: "#/components/parameters/id"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Resolve"}}}
      responses:
        "200":
          description: How the job now stands
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{id}/progress:
    put:
      operationId: progress
      summary: Say how far a running attempt is
      parameters:
        - $ref: "#/components/parameters/id"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewProgress"}}}
      responses:
        "204":
          description: Noted
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/wait:
    post:
      operationId: waitMany
      summary: Wait until every job is final or unknown, by default for 30s
      parameters:
        - $ref: "#/components/parameters/within"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/IDs"}}}
      responses:
        "200":
          description: An answer or a problem for each id, in order
          content: {application/json: {schema: {$ref: "#/components/schemas/Answers"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/cancel:
    post:
      operationId: cancelMany
      summary: Cancel jobs
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/IDs"}}}
      responses:
        "200":
          description: An answer or a problem for each id, in order
          content: {application/json: {schema: {$ref: "#/components/schemas/Answers"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/retry:
    post:
      operationId: retryMany
      summary: Retry jobs
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/IDs"}}}
      responses:
        "200":
          description: An answer or a problem for each id, in order
          content: {application/json: {schema: {$ref: "#/components/schemas/Answers"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/workers/{instance}/attach:
    post:
      operationId: attach
      summary: Settle what a worker holds, first and after a lost answer to a claim
      parameters:
        - $ref: "#/components/parameters/instance"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Attach"}}}
      responses:
        "200":
          description: Attempts that were not listed have been released
          content: {application/json: {schema: {$ref: "#/components/schemas/Notices"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/workers/{instance}/claim:
    post:
      operationId: claim
      summary: Take jobs
      parameters:
        - $ref: "#/components/parameters/instance"
        - $ref: "#/components/parameters/within"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Claim"}}}
      responses:
        "200":
          description: The attempts that the worker now holds
          content: {application/json: {schema: {$ref: "#/components/schemas/Assigned"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/workers/{instance}/heartbeat:
    post:
      operationId: heartbeat
      summary: Renew leases, and hear of attempts that should stop
      parameters:
        - $ref: "#/components/parameters/instance"
        - $ref: "#/components/parameters/within"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Heartbeat"}}}
      responses:
        "200":
          description: The leases were renewed when the request arrived
          content: {application/json: {schema: {$ref: "#/components/schemas/Notices"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/workers/{instance}/report:
    post:
      operationId: report
      summary: Say how attempts ended, and optionally take more
      parameters:
        - $ref: "#/components/parameters/instance"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Reports"}}}
      responses:
        "200":
          description: An answer or a problem for each report, and any new attempts
          content: {application/json: {schema: {$ref: "#/components/schemas/Assigned"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/workers/{instance}/jobs/{id}/output/{stream}:
    put:
      operationId: writeOutput
      summary: Store up to 1 MiB of output
      parameters:
        - $ref: "#/components/parameters/instance"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/stream"
        - $ref: "#/components/parameters/heldAttempt"
        - $ref: "#/components/parameters/writeOffset"
      requestBody:
        required: true
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "204":
          description: It is on disk
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues:
    get:
      operationId: listQueues
      summary: List queues
      responses:
        "200":
          description: The queues that the caller may see
          content: {application/json: {schema: {$ref: "#/components/schemas/Queues"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/queues/{name}:
    patch:
      operationId: setQueue
      summary: Change a queue, as an administrator
      parameters:
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/QueueChange"}}}
      responses:
        "200":
          description: The queue
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/schedules:
    get:
      operationId: listSchedules
      summary: List schedules
      responses:
        "200":
          description: The schedules that the caller may see
          content: {application/json: {schema: {$ref: "#/components/schemas/Schedules"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/schedules/{name}:
    put:
      operationId: addSchedule
      summary: Add a schedule. Another under the same name is a conflict
      parameters:
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewSchedule"}}}
      responses:
        "200":
          description: The schedule
          content: {application/json: {schema: {$ref: "#/components/schemas/Schedule"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeSchedule
      summary: Remove a schedule
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/owner"
      responses:
        "204":
          description: Removed
        default: {$ref: "#/components/responses/Problem"}
  /v1/schedules/{name}/pause:
    post:
      operationId: pauseSchedule
      summary: Pause a schedule
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/owner"
      responses:
        "204":
          description: Paused
        default: {$ref: "#/components/responses/Problem"}
  /v1/schedules/{name}/resume:
    post:
      operationId: resumeSchedule
      summary: Resume a schedule
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/owner"
      responses:
        "204":
          description: Resumed
        default: {$ref: "#/components/responses/Problem"}
  /v1/events:
    get:
      operationId: streamEvents
      summary: Follow events
      parameters:
        - $ref: "#/components/parameters/LastEventID"
        - $ref: "#/components/parameters/fromSeq"
        - $ref: "#/components/parameters/job"
      responses:
        "200":
          description: Server-sent events. Each has its seq as id, and an Event as data
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/status:
    get:
      operationId: status
      summary: Describe the service
      responses:
        "200":
          description: The status
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: metrics
      summary: Read metrics
      responses:
        "200":
          description: Prometheus's text format
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  responses:
    Problem:
      description: A refusal or failure. 429 and 503 come with Retry-After
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer, format: int64, minimum: 1}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    stream: {name: stream, in: path, required: true, schema: {type: string, enum: [stdout, stderr]}}
    instance: {name: instance, in: path, required: true, schema: {type: string}, description: A random id that a worker process makes once}
    IdempotencyKey: {name: Idempotency-Key, in: header, schema: {type: string}, description: "The job's key. In a batch, the nth job without one gets KEY:n"}
    LastEventID: {name: Last-Event-ID, in: header, schema: {type: integer, format: int64}, description: Begin after this event}
    wait_for_room: {name: wait_for_room, in: query, schema: {$ref: "#/components/schemas/Duration"}, description: How long to wait while the queue is full}
    library_key: {name: library_key, in: query, schema: {type: boolean}, description: "The header's key only covers resends, and is kept for minutes"}
    resent_after: {name: resent_after, in: query, schema: {$ref: "#/components/schemas/Duration"}, description: The time since a request with a library key was first sent}
    within: {name: within, in: query, schema: {$ref: "#/components/schemas/Duration"}, description: "How long the service may hold the request, up to 5m"}
    state: {name: state, in: query, schema: {type: array, items: {$ref: "#/components/schemas/State"}}}
    queue: {name: queue, in: query, schema: {type: string}}
    label: {name: label, in: query, schema: {type: string}}
    kind: {name: kind, in: query, schema: {type: string}}
    group: {name: group, in: query, schema: {type: string}}
    owner: {name: owner, in: query, schema: {type: string}, description: "A user's name, or an identity such as uid:1000"}
    since: {name: since, in: query, schema: {type: string}, description: "A time, or a span back from now"}
    from: {name: from, in: query, schema: {type: integer, format: int64}, description: The next of the previous page}
    limit: {name: limit, in: query, schema: {type: integer, default: 100}, description: "A page may have fewer, and has at most 4096"}
    newest: {name: newest, in: query, schema: {type: boolean}, description: List by falling id}
    key: {name: key, in: query, required: true, schema: {type: string}}
    env: {name: env, in: query, schema: {type: boolean}, description: Include a command's stored environment}
    child: {name: child, in: query, schema: {type: integer, format: int64}, description: "For a worker on a granted queue: its running job, of which this is a parent"}
    attempt: {name: attempt, in: query, schema: {type: integer, format: int64}, description: By default the latest}
    offset: {name: offset, in: query, schema: {type: integer, format: int64}}
    follow: {name: follow, in: query, schema: {type: boolean}, description: Go on until the attempt ends}
    heldAttempt: {name: attempt, in: query, required: true, schema: {type: integer, format: int64}}
    writeOffset: {name: offset, in: query, required: true, schema: {type: integer, format: int64}, description: Where these bytes begin. A gap is refused}
    fromSeq: {name: from, in: query, schema: {type: integer, format: int64}, description: The first event wanted. By default the next to happen}
    job: {name: job, in: query, schema: {type: integer, format: int64}, description: Only this job's events}

  schemas:
    State: {type: string, enum: [accepted, running, unknown, succeeded, failed, canceled, expired]}
    Duration: {type: string, example: 1m30s}
    Outcome:
      type: string
      enum: [succeeded, temporary_failure, permanent_failure, stopped, released, lost, resolved_not_applied, resolved_succeeded, resolved_failed]
    Problem:
      type: object
      description: RFC 9457 problem details
      required: [title, status, detail, error]
      properties:
        title: {type: string}
        status: {type: integer, format: int64}
        detail: {type: string}
        error: {type: string, enum: [invalid, too_large, conflict, full, not_found, forbidden, stale, wrong_state, stopping, unavailable, outcome_unknown, unsupported, damaged]}
        key: {type: string, description: "The key of a submit. After outcome_unknown, look it up or resend with it"}
        id: {type: integer, format: int64}
    NewJob:
      type: object
      description: A command has argv or shell, and dir. Any other job has kind, and payload or payload_base64
      properties:
        argv: {type: array, items: {type: string}}
        shell: {type: string}
        dir: {type: string, description: "An absolute path"}
        env: {oneOf: [{type: object, additionalProperties: {type: string}}, {type: array, items: {type: string}}]}
        stdin: {type: string}
        stdin_base64: {type: string, format: byte}
        kind: {type: string}
        payload: {description: "A string, or any other JSON value as it was written"}
        payload_base64: {type: string, format: byte}
        key: {type: string}
        queue: {type: string}
        label: {type: string}
        priority: {type: integer, format: int64}
        attempts: {type: integer, format: int64}
        retry_delay: {$ref: "#/components/schemas/Duration"}
        retry_max: {$ref: "#/components/schemas/Duration"}
        idempotent: {type: boolean}
        timeout: {$ref: "#/components/schemas/Duration"}
        deadline: {type: string, description: "A span or a time"}
        delay: {type: string, description: "A span or a time"}
        clean_env: {type: boolean}
        after: {type: array, items: {oneOf: [{type: integer, format: int64}, {type: string}]}, description: "Parents: ids as numbers, keys as strings"}
        group: {type: string}
        group_limit: {type: integer, format: int64}
        max_memory: {oneOf: [{type: integer, format: int64}, {type: string, example: 512MiB}]}
    Batch:
      type: object
      required: [jobs]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/NewJob"}}
    IDs:
      type: object
      required: [ids]
      properties:
        ids: {type: array, items: {type: integer, format: int64}}
    Resolve:
      type: object
      required: [attempt, as, note]
      properties:
        attempt: {type: integer, format: int64}
        as: {type: string, enum: [not-applied, succeeded, failed]}
        note: {type: string}
    Answer:
      type: object
      required: [id, duplicate, attempt, cancel_requested]
      properties:
        id: {type: integer, format: int64}
        state: {$ref: "#/components/schemas/State"}
        duplicate: {type: boolean, description: "An earlier request had already done this"}
        attempt: {type: integer, format: int64}
        cancel_requested: {type: boolean}
        key: {type: string}
    AnswerOrProblem: {oneOf: [{$ref: "#/components/schemas/Answer"}, {$ref: "#/components/schemas/Problem"}]}
    Answers:
      type: object
      required: [jobs]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/AnswerOrProblem"}}
    Job:
      type: object
      required: [id, key, owner, queue, kind, state, attempt, cancel_requested, priority, attempts, idempotent, submitted_at, payload_bytes]
      properties:
        id: {type: integer, format: int64}
        key: {type: string}
        owner: {type: string}
        queue: {type: string}
        kind: {type: string}
        state: {$ref: "#/components/schemas/State"}
        attempt: {type: integer, format: int64}
        cancel_requested: {type: boolean}
        reason: {type: string}
        exit_code: {type: integer, format: int64}
        label: {type: string}
        priority: {type: integer, format: int64}
        attempts: {type: integer, format: int64}
        idempotent: {type: boolean}
        submitted_at: {type: string, format: date-time}
        ready_at: {type: string, format: date-time}
        started_at: {type: string, format: date-time}
        finished_at: {type: string, format: date-time}
        deadline: {type: string, format: date-time}
        timeout: {$ref: "#/components/schemas/Duration"}
        argv: {type: array, items: {type: string}}
        dir: {type: string}
        payload_bytes: {type: integer, format: int64}
        result_bytes: {type: integer, format: int64}
        retry_of: {type: integer, format: int64}
        retried_as: {type: integer, format: int64}
        after: {type: array, items: {type: integer, format: int64}}
        group: {type: string}
        group_limit: {type: integer, format: int64}
        schedule: {type: string}
        max_memory: {type: integer, format: int64}
        progress: {$ref: "#/components/schemas/Progress"}
        history: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
        env: {type: array, items: {type: string}}
    Attempt:
      type: object
      required: [attempt, worker, instance]
      properties:
        attempt: {type: integer, format: int64}
        worker: {type: string}
        instance: {type: string}
        started_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time}
        outcome: {$ref: "#/components/schemas/Outcome"}
        reason: {type: string}
        exit_code: {type: integer, format: int64}
    Progress:
      type: object
      properties:
        fraction: {type: number, minimum: 0, maximum: 1}
        text: {type: string}
    NewProgress:
      type: object
      required: [attempt]
      properties:
        attempt: {type: integer, format: int64}
        fraction: {type: number, minimum: 0, maximum: 1}
        text: {type: string}
    Page:
      type: object
      required: [jobs]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
        next: {type: integer, format: int64, description: "Absent on the last page"}
    Event:
      type: object
      required: [seq, time, type]
      properties:
        seq: {type: integer, format: int64}
        time: {type: string, format: date-time}
        type: {type: string}
        job: {type: integer, format: int64}
        state: {$ref: "#/components/schemas/State"}
        attempt: {type: integer, format: int64}
        owner: {type: string}
        queue: {type: string}
        kind: {type: string}
        key: {type: string}
        worker: {type: string}
        instance: {type: string}
        outcome: {$ref: "#/components/schemas/Outcome"}
        exit_code: {type: integer, format: int64}
        by: {type: string}
        ready_at: {type: string, format: date-time}
        schedule: {type: string}
        detail: {type: string}
    Events:
      type: object
      required: [events, next]
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next: {type: integer, format: int64, description: "The from at which the event stream continues this"}
    Held:
      type: object
      required: [id, attempt]
      properties:
        id: {type: integer, format: int64}
        attempt: {type: integer, format: int64}
        stopping: {type: boolean, description: "The worker already knows that it should stop this attempt"}
    Attach:
      type: object
      required: [epoch, held]
      properties:
        epoch: {type: integer, format: int64, description: "From 1, and higher with each attach"}
        held: {type: array, items: {$ref: "#/components/schemas/Held"}}
        name: {type: string, description: "For people, such as host:pid"}
    Heartbeat:
      type: object
      properties:
        held: {type: array, items: {$ref: "#/components/schemas/Held"}}
    Notice:
      type: object
      required: [id, attempt, cause]
      properties:
        id: {type: integer, format: int64}
        attempt: {type: integer, format: int64}
        cause: {type: string, enum: [canceled, deadline, timeout, stale]}
    Notices:
      type: object
      required: [stop, lease_seconds]
      properties:
        stop: {type: array, items: {$ref: "#/components/schemas/Notice"}}
        lease_seconds: {type: number}
    Claim:
      type: object
      required: [kinds]
      properties:
        epoch: {type: integer, format: int64, description: "That of the latest attach"}
        kinds: {type: array, items: {type: string}}
        queues: {type: array, items: {type: string}}
        max: {type: integer, default: 1, maximum: 4096}
    Report:
      type: object
      required: [id, attempt, outcome]
      properties:
        id: {type: integer, format: int64}
        attempt: {type: integer, format: int64}
        outcome: {type: string, enum: [succeeded, temporary_failure, permanent_failure, stopped, released, lost]}
        result: {type: string}
        result_base64: {type: string, format: byte}
        reason: {type: string}
        exit_code: {type: integer, format: int64}
    Reports:
      type: object
      properties:
        reports: {type: array, items: {$ref: "#/components/schemas/Report"}}
        claim: {$ref: "#/components/schemas/Claim"}
    Assigned:
      type: object
      required: [jobs]
      properties:
        reports: {type: array, items: {$ref: "#/components/schemas/AnswerOrProblem"}}
        jobs: {type: array, items: {$ref: "#/components/schemas/Assignment"}}
        idle: {type: string, enum: [empty, waiting, stopped]}
    Assignment:
      type: object
      description: It has one of payload, payload_base64 and command. Its time limits count from now
      required: [id, attempt, kind, queue, owner, key, idempotent]
      properties:
        id: {type: integer, format: int64}
        attempt: {type: integer, format: int64}
        kind: {type: string}
        queue: {type: string}
        owner: {type: string}
        key: {type: string}
        label: {type: string}
        payload: {type: string}
        payload_base64: {type: string, format: byte}
        command: {$ref: "#/components/schemas/Command"}
        idempotent: {type: boolean}
        timeout_seconds: {type: number}
        deadline_seconds: {type: number}
        after: {type: array, items: {type: integer, format: int64}}
    Command:
      type: object
      description: In env, the later of two pairs with one name holds
      required: [argv, dir, env, umask]
      properties:
        argv: {type: array, items: {type: string}}
        dir: {type: string}
        env: {type: array, items: {type: string}}
        stdin_base64: {type: string, format: byte}
        umask: {type: integer, format: int64}
        max_memory: {type: integer, format: int64}
    Counts:
      type: object
      required: [accepted, running, unknown, succeeded, failed, canceled, expired]
      properties:
        accepted: {type: integer, format: int64}
        running: {type: integer, format: int64}
        unknown: {type: integer, format: int64}
        succeeded: {type: integer, format: int64}
        failed: {type: integer, format: int64}
        canceled: {type: integer, format: int64}
        expired: {type: integer, format: int64}
    Queue:
      type: object
      required: [name, paused, jobs, bytes, capacity, capacity_bytes, concurrency]
      properties:
        name: {type: string}
        paused: {type: boolean}
        jobs: {$ref: "#/components/schemas/Counts"}
        bytes: {type: integer, format: int64}
        capacity: {type: integer, format: int64}
        capacity_bytes: {type: integer, format: int64}
        concurrency: {type: integer, format: int64}
        rate: {type: integer, format: int64}
        rate_per: {$ref: "#/components/schemas/Duration"}
        attempts: {type: integer, format: int64}
        retry_delay: {$ref: "#/components/schemas/Duration"}
        retry_max: {$ref: "#/components/schemas/Duration"}
        timeout: {$ref: "#/components/schemas/Duration"}
        no_runner: {type: boolean}
        grants: {type: array, items: {type: string}}
        oldest_ready_at: {type: string, format: date-time}
    Queues:
      type: object
      required: [queues]
      properties:
        queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}
    QueueChange:
      type: object
      description: What is left out stays as it is. Zero restores a default
      properties:
        paused: {type: boolean}
        capacity: {type: integer, format: int64}
        capacity_bytes: {type: integer, format: int64}
        concurrency: {type: integer, format: int64}
        rate: {type: integer, format: int64}
        rate_per: {$ref: "#/components/schemas/Duration"}
        attempts: {type: integer, format: int64}
        retry_delay: {$ref: "#/components/schemas/Duration"}
        retry_max: {$ref: "#/components/schemas/Duration"}
        timeout: {$ref: "#/components/schemas/Duration"}
        no_runner: {type: boolean}
        grant: {type: array, items: {type: string}}
        revoke: {type: array, items: {type: string}}
    NewSchedule:
      type: object
      description: It has cron or every
      required: [job]
      properties:
        cron: {type: string}
        tz: {type: string}
        every: {$ref: "#/components/schemas/Duration"}
        missed: {type: string, enum: [once, all, skip]}
        overlap: {type: boolean}
        job: {$ref: "#/components/schemas/NewJob"}
    Schedule:
      type: object
      required: [name, owner, missed, overlap, paused, queue, kind, next, skipped]
      properties:
        name: {type: string}
        owner: {type: string}
        cron: {type: string}
        tz: {type: string}
        every: {$ref: "#/components/schemas/Duration"}
        missed: {type: string, enum: [once, all, skip]}
        overlap: {type: boolean}
        paused: {type: boolean}
        queue: {type: string}
        kind: {type: string}
        argv: {type: array, items: {type: string}}
        next: {type: array, items: {type: string, format: date-time}}
        last_job: {type: integer, format: int64}
        skipped: {type: integer, format: int64}
    Schedules:
      type: object
      required: [schedules]
      properties:
        schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}
    Setting:
      type: object
      required: [name, value]
      properties:
        name: {type: string}
        value: {type: string}
    HeldGroup:
      type: object
      required: [group, owner, job]
      properties:
        group: {type: string}
        owner: {type: string}
        job: {type: integer, format: int64}
    Status:
      type: object
      required: [build, pid, dir, started_at, stopping, identity, admin, jobs, slots, slots_busy, workers, connections, seq, first_seq, log_bytes, free_bytes, settings, http_socket]
      properties:
        build: {type: string}
        pid: {type: integer, format: int64}
        dir: {type: string}
        started_at: {type: string, format: date-time}
        stopping: {type: boolean}
        identity: {type: string}
        admin: {type: boolean}
        jobs: {$ref: "#/components/schemas/Counts"}
        slots: {type: integer, format: int64}
        slots_busy: {type: integer, format: int64}
        workers: {type: integer, format: int64}
        connections: {type: integer, format: int64}
        seq: {type: integer, format: int64}
        first_seq: {type: integer, format: int64}
        history_begins: {type: string, format: date-time}
        log_bytes: {type: integer, format: int64}
        free_bytes: {type: integer, format: int64}
        settings: {type: array, items: {$ref: "#/components/schemas/Setting"}}
        held_groups: {type: array, items: {$ref: "#/components/schemas/HeldGroup"}}
        http_socket: {type: string}
