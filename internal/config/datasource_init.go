package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/store/sql"
)

var (
	// losingText keeps rows from the replicas, or puts them in tables that end with the session. The store cannot undo that.
	losingText   = regexp.MustCompile(`(?i)\b(sql_log_bin|wsrep_on|skip_replication|pg_temp|temp(orary)?\s+table)\b`)
	unsyncedText = regexp.MustCompile(`(?i)\bsynchronous[_-]commit(\W|to\b)*(off|local|false|no|0)\b`)
	placingText  = regexp.MustCompile(`(?i)search[_-]path|\bschema\b|\buse\b`)
)

// sessionRule is for a text that the database is given at the start of each session.
func (d *dataSource) sessionRule(names, about string, keep func(text string)) rule {
	var given string
	return text(names, &given, about).then(func(at *node) error {
		if word := losingText.FindString(given); word != "" {
			return errors.New(word + " could lose confirmed messages, in a failover or with the session; remove it")
		}
		if unsyncedText.MatchString(given) {
			d.ignore(at, "Godwit turns synchronous_commit on again, so that a confirmed message is on disk; the rest applies")
		}
		if given = strings.TrimSpace(given); given != "" {
			keep(given)
		}
		return nil
	})
}

// onlyFor lists an option as ignored if the database turns out to be of another kind.
func (d *dataSource) onlyFor(product sql.Product) func(at *node) error {
	return func(at *node) error {
		d.later(at, always(func() {
			if d.Product != product {
				d.ignore(at, "it is for another kind of database, and this one's driver passes over it too")
			}
		}))
		return nil
	}
}

func (d *dataSource) initRule(names string) rule {
	return d.sessionRule(names, "Statements that [start each session](sql.md#sessions).", func(text string) {
		d.Setup = append(d.Setup, text)
	}).repeated()
}

// variableSeparator matches a quoted value too, as a semicolon in that separates nothing.
var variableSeparator = regexp.MustCompile(`'[^']*'|"[^"]*"|;`)

// prepareSessions gives the database what its own driver would.
func (d *dataSource) prepareSessions() {
	if d.driver == postgreSQLDriver {
		return
	}
	d.StartOptions = ""
	assignments := variableSeparator.ReplaceAllStringFunc(strings.Trim(d.variables, ";, "), func(match string) string {
		if match == ";" {
			return ","
		}
		return match
	})
	if assignments != "" {
		d.Setup = slices.Insert(d.Setup, 0, "SET "+assignments)
	}
}

// sharesTablesWith reports whether a table's name surely means the same table in both data sources.
func (d *dataSource) sharesTablesWith(other *dataSource) bool {
	placing := func(d *dataSource) []string {
		texts := append([]string{d.StartOptions}, d.Setup...)
		return slices.DeleteFunc(texts, func(text string) bool { return !placingText.MatchString(text) })
	}
	return slices.Equal(d.Addresses, other.Addresses) && d.Name == other.Name && d.Schema == other.Schema &&
		slices.Equal(placing(d), placing(other))
}
