package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/web"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// addressVariable spares --http on every command.
const addressVariable = "GODWIT_HTTP"

// packagedData is the data folder of a broker that was installed from a package.
const packagedData = "/var/lib/godwit"

// api is the JSON API of the broker that a command manages.
type api struct {
	address, user, authorities string
	// source only leads to the generated password.
	source config.Source
}

// addFlags adds --http, --user, --ca-file, --data and --config.
func (a *api) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&a.address, "http", "",
		"the broker's HTTP `address`, HOST:PORT or https://HOST:PORT (default: $"+addressVariable+", or "+config.UsualHTTP+")")
	flags.StringVar(&a.user, "user", "", "the `name` to log in with, in place of admin; its password or token is taken from $"+passwordVariable)
	flags.StringVar(&a.authorities, "ca-file", "", "a PEM `file` of the authorities to trust for https:// (default: the system's)")
	flags.StringVar(&a.source.Data, "data", "",
		"the broker's data `folder`, for its password unless $"+access.AdminVariable+" is set (default: ./data, or "+packagedData+")")
	flags.StringVar(&a.source.File, "config", "", "the broker's activemq.xml `file`, instead of --data if that folder is beside the file's")
}

// login is a user, a password, and where that was found.
type login struct{ user, password, from string }

func (a *api) login() (login, error) {
	if a.user != "" {
		if os.Getenv(passwordVariable) == "" {
			return login{}, fmt.Errorf("--user needs a password or a token in $%s", passwordVariable)
		}
		return login{a.user, strings.TrimRight(os.Getenv(passwordVariable), "\r\n"), "$" + passwordVariable}, nil
	}
	if password := os.Getenv(access.AdminVariable); password != "" {
		return login{"admin", password, "$" + access.AdminVariable}, nil
	}
	file, err := a.source.PasswordFile()
	if err != nil {
		return login{}, err
	}
	password, err := access.ReadPassword(file)
	if errors.Is(err, fs.ErrNotExist) && a.source.Data == "" && a.source.File == "" {
		packaged := access.PasswordFile(packagedData)
		if found, problem := access.ReadPassword(packaged); !errors.Is(problem, fs.ErrNotExist) {
			file, password, err = packaged, found, problem
		}
	}
	if err == nil {
		return login{"admin", password, file}, nil
	}
	if password := os.Getenv(access.ViewerVariable); password != "" {
		return login{"viewer", password, "$" + access.ViewerVariable}, nil
	}
	return login{}, fmt.Errorf("find the broker's password: %w; give its data folder with --data, or set %s", err, access.AdminVariable)
}

// open makes a request for a path under /api/v1, and returns the answer if it is a success. The caller closes its body.
// The input, unless it is nil, is sent as JSON.
func (a *api) open(ctx context.Context, method, path string, input any) (*http.Response, error) {
	request, err := a.request(ctx, method, path, input)
	if err != nil {
		return nil, err
	}
	who, err := a.login()
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(who.user, who.password)
	secure, err := trusting(a.authorities)
	if err != nil {
		return nil, err
	}
	const patience = 10 * time.Second
	transport := http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: patience}).DialContext,
		TLSClientConfig: secure, TLSHandshakeTimeout: patience, DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("reach the broker at %s: %w; is it running, and is --http its HTTP port?", request.URL.Host, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	return nil, errors.Join(refusal(response, who), response.Body.Close())
}

func (a *api) request(ctx context.Context, method, path string, input any) (*http.Request, error) {
	address, secure, err := config.ParseHTTP(cmp.Or(a.address, os.Getenv(addressVariable), config.UsualHTTP))
	if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	root := url.URL{Scheme: "http", Host: address, Path: web.APIPrefix}
	if secure {
		root.Scheme = "https"
	}
	var body bytes.Buffer
	if input != nil {
		if err := json.NewEncoder(&body).Encode(input); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, root.String()+path, &body)
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", web.ProgressType+", */*")
	}
	return request, err
}

// refusal returns what the broker says against a request.
func refusal(response *http.Response, who login) error {
	const maxProblemBytes = 64 << 10
	var problem web.Problem
	switch err := json.NewDecoder(io.LimitReader(response.Body, maxProblemBytes)).Decode(&problem); {
	case err != nil || problem.Error == "":
		return fmt.Errorf("%s answers %d %s, which is not Godwit's API; check --http, and whether it needs https://",
			response.Request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	case response.StatusCode == http.StatusUnauthorized && who.from == "$"+passwordVariable:
		return fmt.Errorf("the broker refuses the user %q with the password in %s", who.user, who.from)
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("the broker refuses the password in %s; give its data folder with --data, or set %s", who.from, access.AdminVariable)
	}
	return errors.New(printable(problem.Error))
}
