package sqltest

import "syscall"

// tieToTest ends a server even if the test's process is killed.
func tieToTest(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
