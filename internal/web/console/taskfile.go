package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

const (
	// taskFile, in the data folder, lists the tasks, so that one which a restart has cut short is still shown.
	taskFile    = "console-tasks.json"
	taskVersion = 1
	// savePeriod is how often a running task is saved, and so how much of its progress a crash can hide.
	savePeriod = time.Second
)

var (
	errInterrupted = errors.New("the broker stopped or stood by, which cut it short. The other messages are where they were")
	errCrashed     = errors.New("the broker ended abruptly, which cut it short. It may have done more than is counted here; the other messages are where they were")
)

type savedTasks struct {
	Version int
	Tasks   []savedTask
}

type savedTask struct {
	Task    task
	Error   string
	Stopped bool
}

// save needs s.mu. It is not synced, and a failure is only logged: a purge has to work on a full disk.
func (s *tasks) save() {
	if s.file == "" {
		return
	}
	s.savedAt = time.Now()
	saved := savedTasks{Version: taskVersion}
	for _, t := range s.all {
		record := savedTask{Task: *t, Stopped: t.Stopped()}
		if t.Err != nil {
			record.Error = t.Err.Error()
		}
		saved.Tasks = append(saved.Tasks, record)
	}
	content, err := json.Marshal(saved)
	if err == nil {
		err = os.WriteFile(s.file+".new", content, 0o600)
	}
	if err == nil {
		err = os.Rename(s.file+".new", s.file)
	}
	if err != nil {
		s.log.Warn("the console's tasks cannot be saved", "error", err)
	}
}

// load lists the tasks of the terms before this one.
func (s *tasks) load() error {
	content, err := os.ReadFile(s.file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var saved savedTasks
	if err := json.Unmarshal(content, &saved); err != nil {
		return err
	}
	if saved.Version != taskVersion {
		return fmt.Errorf("the file has the unknown version %d", saved.Version)
	}
	for _, record := range saved.Tasks {
		t := record.Task
		switch {
		case !t.Ended:
			t.Err = errCrashed
		case record.Stopped:
			t.Err = context.Canceled
		case record.Error != "":
			t.Err = errors.New(record.Error)
		}
		t.Ended, t.cancel = true, func() {}
		s.all = append(s.all, &t)
	}
	return nil
}
