package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"

	"github.com/godwit-mq/godwit/internal/core/migrate"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/sql"
)

// SQL is the Backend that keeps messages in a database.
type SQL struct {
	// Database has no TLS settings: they are made from TLS.
	Database sql.Database
	TLS      DatabaseTLS
	Tables   sql.Tables
	// Locker's Holder is empty for the names of the broker and the machine.
	Locker                  sql.Locker
	NoCreate, AllowUnsynced bool
	// Journal, unless it is empty, is the folder in which ActiveMQ kept messages on their way to the database.
	Journal string
}

// TLSMode says how much is asked of the connection to a database.
type TLSMode uint8

// The modes. Only the last two check the server's certificate, and only the last its name.
const (
	TLSOff TLSMode = iota
	TLSPreferred
	TLSRequired
	TLSVerifyIssuer
	TLSVerifyName
)

// DatabaseTLS is the TLS of a connection to a database.
type DatabaseTLS struct {
	Mode TLSMode
	// Trust has no Data for the system's authorities, and Keys none if the broker shows no certificate.
	Trust, Keys keystore.Store
	MinVersion  uint16
}

// Config returns nil for TLSOff.
func (d DatabaseTLS) Config() (config *tls.Config, err error) {
	if d.Mode == TLSOff {
		return nil, nil
	}
	config = &tls.Config{MinVersion: d.MinVersion, InsecureSkipVerify: true}
	if d.Trust.Data != nil {
		if config.RootCAs, err = d.Trust.Trusted(); err != nil {
			return nil, fmt.Errorf("the certificates to trust: %w", err)
		}
	}
	if d.Keys.Data != nil {
		if config.Certificates, err = d.Keys.Identities(); err != nil {
			return nil, fmt.Errorf("the broker's own certificate: %w", err)
		}
	}
	if d.Mode >= TLSVerifyIssuer {
		keys := &keystore.Keys{Trusted: config.RootCAs}
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if err := keys.DialConfig(state.ServerName, d.Mode == TLSVerifyName).VerifyConnection(state); err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			return nil
		}
	}
	return config, nil
}

func (b SQL) options(s *Server) (options sql.Options, err error) {
	options = sql.Options{
		Database: b.Database, Tables: b.Tables, Locker: b.Locker, NoCreate: b.NoCreate, AllowUnsynced: b.AllowUnsynced,
		Wipe: s.options.Store.Wipe, Logger: s.log,
	}
	options.Database.TLS, err = b.TLS.Config()
	options.Database.NeedTLS = b.TLS.Mode >= TLSRequired
	host, _ := os.Hostname() // The name is only shown.
	options.Locker.Holder = cmp.Or(b.Locker.Holder, s.options.Broker.Name+"@"+host)
	return options, err
}

func (b SQL) open(s *Server) (store.Source, error) {
	options, err := b.options(s)
	if err != nil {
		return nil, err
	}
	state, records := b.Tables.Own()
	options.Adopt = func(ctx context.Context, acquired store.Store, from *sql.ActiveMQ) (store.Store, error) {
		return s.adopt(ctx, acquired, "the tables "+state+" and "+records, &legacyTables{tables: from, journal: b.Journal, jobs: s.options.Store.Foreign})
	}
	return sql.New(options), nil
}

// legacyTables is what ActiveMQ has left of a JDBC store, and of the scheduler's store beside it.
type legacyTables struct {
	tables  *sql.ActiveMQ
	journal string
	jobs    folders
	// filled says that parts has found something in the tables.
	filled bool
}

func (l *legacyTables) parts(ctx context.Context) ([]legacyPart, error) {
	fingerprint, err := l.tables.Fingerprint(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(l.journal, "control.dat")); err == nil && l.journal != "" {
		return nil, fmt.Errorf("%s is a journal of ActiveMQ's, which may hold messages that have not reached the database: "+
			"stop ActiveMQ in good order, which writes them there, and then move the folder away", l.journal)
	}
	parts, err := l.jobs.parts(ctx)
	if l.filled = fingerprint != ""; l.filled {
		parts = append(parts, legacyPart{l.tables.String(), fingerprint})
	}
	return parts, err
}

func (l *legacyTables) copyTo(ctx context.Context, in *intake) error {
	if err := l.jobs.copyTo(ctx, in); err != nil || !l.filled {
		return err
	}
	return l.tables.Copy(ctx, tableReader{in})
}

// tableReader implements sql.Reader.
type tableReader struct{ in *intake }

func (r tableReader) Damage(err error) error { return r.in.damage(err) }

func (r tableReader) Destination(qualified string) error {
	if name := destination.Parse(qualified, destination.Queue); name.Kind == destination.Queue && !name.IsPattern() && !name.IsComposite() {
		return r.in.queue(name.Path)
	}
	return nil
}

func (r tableReader) Subscription(s sql.Subscription) error {
	return r.in.subscription(migrate.Subscription{
		SubscriptionName: migrate.SubscriptionName(s.Subscriber), Topics: destination.Parse(s.Topics, destination.Topic), Selector: s.Selector,
	})
}

func (r tableReader) Message(m sql.Message) error {
	name := destination.Parse(m.Destination, destination.Queue)
	if m.SentBy != nil {
		return r.in.preparedSend(m.Frame, name, transactionOf(m.SentBy))
	}
	if name.Kind == destination.Queue {
		if err := r.in.queue(name.Path); err != nil {
			return err
		}
	}
	debts := make([]migrate.Unconsumed, len(m.Debts))
	for i, debt := range m.Debts {
		debts[i] = migrate.Unconsumed{To: migrate.SubscriptionName(debt.To), AckedBy: transactionOf(debt.AckedBy)}
	}
	return r.in.message(m.Frame, name, debts)
}

func transactionOf(branch *sql.Branch) info.Transaction {
	if branch == nil {
		return info.Transaction{}
	}
	return info.Transaction{XA: true, Format: branch.Format, Global: branch.Global, Branch: branch.Qualifier}
}
