package cli

import "github.com/spf13/cobra"

func backupCommand() *cobra.Command { return &cobra.Command{Use: "backup", Hidden: true} }

func restoreCommand() *cobra.Command { return &cobra.Command{Use: "restore", Hidden: true} }
