package web

// APIPrefix is what the paths of the JSON API begin with.
const APIPrefix = "/api/v1"

// ProgressType is what a client accepts to be told of a long operation's progress, a JSON object a line.
const ProgressType = "application/x-ndjson"

// BackupPath, under APIPrefix, answers a GET with a backup. If that fails midway, the answer is cut short.
const BackupPath = "/backup"
