package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/server"
)

func serveCommand() *cobra.Command {
	var (
		source  config.Source
		level   slog.Level
		logJSON bool
	)
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long: "Run the broker until SIGTERM or SIGINT. SIGHUP reads the configuration again.\n" +
			"Without --config it is named localhost, stores under ./data and listens on 127.0.0.1:\n" +
			"61616 (any protocol), 5672 (AMQP), 61613 (STOMP), 1883 (MQTT), 61614 (WebSocket) and 8161 (console).",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options := &slog.HandlerOptions{Level: level}
			var handler slog.Handler = slog.NewTextHandler(command.ErrOrStderr(), options)
			if logJSON {
				handler = slog.NewJSONHandler(command.ErrOrStderr(), options)
			}
			log := slog.New(handler)
			slog.SetDefault(log) // It gets the panics that are recovered from.
			heap := paceCollector()
			defer runtime.KeepAlive(heap)
			hangUps := make(chan os.Signal, 1)
			signal.Notify(hangUps, syscall.SIGHUP)
			defer signal.Stop(hangUps)
			var survey sync.Once
			var garbage garbageLimit
			var releasing sync.WaitGroup
			defer releasing.Wait()
			serving, stopServing := context.WithCancel(command.Context())
			defer stopServing()
			garbage.follow(serving)
			followPointers(serving)
			releasing.Go(func() { releaseWhenQuiet(serving) })
			err := server.Run(command.Context(), func() (server.Options, error) {
				options, err := load(source, log)
				if err == nil {
					heap.shrink(options.Broker.Limits)
					garbage.set(options.Broker.Limits.MemoryBytes, heap.limitCollector(options.ProcessMemoryBytes))
					survey.Do(func() { log.Info(describeActiveMQStore(options.Store)) })
				}
				return options, err
			}, hangUps, log)
			if err != nil {
				command.SilenceErrors = true
				log.Error("the broker cannot run", "error", err)
			}
			return err
		},
	}
	configFlags(command, &source)
	command.Flags().StringVar(&source.HTTP, "http", "",
		"the `address` of the console and the APIs: HOST:PORT, https://HOST:PORT or off\n"+
			"(default: "+config.UsualHTTP+" without --config, or if the file imports jetty.xml)")
	command.Flags().TextVar(&level, "log-level", slog.LevelInfo, "the lowest `level` that is logged: debug, info, warn or error")
	command.Flags().BoolVar(&logJSON, "log-json", false, "log one JSON object a line")
	return command
}

// load reads the configuration, and logs what it does not honour.
func load(source config.Source, log *slog.Logger) (server.Options, error) {
	loaded := config.Load(source)
	for _, finding := range loaded.Ignored {
		log.Info("ignoring a setting", "at", finding.Place(), "setting", finding.Setting, "reason", finding.Text)
	}
	for _, finding := range loaded.Refused {
		log.Error("refusing a setting", "at", finding.Place(), "setting", finding.Setting, "problem", finding.Text)
	}
	return loaded.Options, loaded.Err()
}
