package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
)

// passwordVariable keeps the password out of the list of processes.
const passwordVariable = "GODWIT_PASSWORD"

// remote is the broker that a command talks to.
type remote struct{ url, user, authorities string }

func (r *remote) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&r.url, "url", "tcp://127.0.0.1:61616", "the broker's `URL`, tcp://HOST:PORT or ssl://HOST:PORT")
	command.Flags().StringVar(&r.user, "user", "", "the `name` to log in with; the password is taken from $"+passwordVariable)
	command.Flags().StringVar(&r.authorities, "ca-file", "", "a PEM `file` of the authorities to trust for ssl:// (default: the system's)")
}

// use connects, does the work and closes. When the context ends, there is still a moment to close in good order.
func (r *remote) use(ctx context.Context, work func(*client.Conn) error) error {
	options, err := r.options()
	if err != nil {
		return err
	}
	const grace = 2 * time.Second
	life, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cut) })()
	conn, err := client.Dial(life, options)
	if err != nil {
		return err
	}
	err = work(conn)
	// If the close fails, acknowledgements may be lost, which matters more than a message that did not come.
	if closing := conn.Close(); closing != nil && (err == nil || exitStatus(err) == exitTooFew) {
		return closing
	}
	return err
}

func (r *remote) options() (options client.Options, err error) {
	options = client.Options{URL: r.url, User: r.user}
	if r.user != "" {
		options.Password = os.Getenv(passwordVariable)
	}
	options.TLS, err = trusting(r.authorities)
	return options, err
}

// trusting returns TLS settings that trust the authorities in a PEM file. Without a file they are nil, for the system's.
func trusting(file string) (*tls.Config, error) {
	if file == "" {
		return nil, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	settings := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	if !settings.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return settings, nil
}
