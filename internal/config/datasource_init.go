package config

import (
	"errors"
	"regexp"
	"strings"
)

var (
	harmlessStatement = regexp.MustCompile(`(?i)^(select\s+1|set\s+(session\s+)?(names|time_zone|time\s*zone)\b[\s=]*[\w\s'"+:/-]+)$`)
	schemaStatement   = regexp.MustCompile(`^(?i:set\s+(?:session\s+)?(?:search_path\s*(?:=|\sto\s)|schema\s))\s*(\w+(?:\s*,\s*\w+)*|'[a-z0-9_]+')$`)
)

// initRule takes the statements whose effect is known, and runs none. Another could turn off a commit's wait for the disk.
func (d *dataSource) initRule() rule {
	var given string
	return text("connectionInitSql connectionInitSqls initConnectionSqls initSQL", &given,
		"Only `SET search_path`, `SCHEMA`, `NAMES` or a time zone, and `SELECT 1`.").then(func(at *node) error {
		for statement := range strings.SplitSeq(given, ";") {
			statement = strings.TrimSpace(statement)
			schema, lower := schemaStatement.FindStringSubmatch(statement), strings.ToLower(statement)
			switch {
			case statement == "":
			case harmlessStatement.MatchString(statement):
				d.ignore(at, "what Godwit stores depends on no character set, time zone or test query")
			case schema != nil && !strings.Contains(lower, "pg_temp") && !strings.EqualFold(schema[1], "default"):
				d.initSchema = strings.Trim(schema[1], "'")
			default:
				return errors.New("Godwit prepares its sessions itself; keep only SET search_path TO NAME, or remove it") //nolint:staticcheck // It starts with a name.
			}
		}
		return nil
	}).repeated()
}
