package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

func isDataDir(dir bind.Path) bool {
	return place.IsFile(filepath.Join(string(dir), "PG_VERSION")) && place.IsFile(filepath.Join(string(dir), "postgresql.conf"))
}

func findInitdb(ctx context.Context, h *host.Host) (string, error) {
	dir, err := h.Call(ctx, "config.option", value.ArgsOf("postgres.bins_dir"))
	if err != nil {
		return "", err
	}
	if program := filepath.Join(value.Str(dir), "initdb"); value.Truth(dir) && place.IsFile(program) {
		return program, nil
	}
	if program := proc.Which("initdb"); program != "" {
		return program, nil
	}
	return "", fault.Missing.Errorf("initdb was not found").WithHint("the setting postgres.bins_dir names its folder")
}

// initdbPresent makes sure that a folder holds a database cluster, with initdb. That is looked for
// in the folder that the setting postgres.bins_dir names, and then in the PATH.
//
//	/var/lib/pgsql/data:
//	  postgres_initdb.present:
//	    - auth: peer
type initdbPresent struct {
	Name      bind.Path `arg:"name,required"`            // The data folder.
	User      string    `arg:"user"`                     // The superuser's name. By default that of runas.
	Password  string    `arg:"password"`                 // The superuser's password.
	Auth      string    `arg:"auth" default:"password"`  // The method of authentication in pg_hba.conf.
	Encoding  string    `arg:"encoding" default:"UTF8"`  // The default encoding of databases.
	Locale    string    `arg:"locale"`                   // Their default locale.
	RunAs     string    `arg:"runas" default:"postgres"` // The system user who runs initdb.
	WALDir    string    `arg:"waldir"`                   // Another folder for the write-ahead log.
	Checksums bool      `arg:"checksums"`                // Keep checksums of the data pages.
}

func (s initdbPresent) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	subject := "Postgres data directory " + string(s.Name)
	if isDataDir(s.Name) {
		return state.Unchanged("%s is already present", subject)
	}
	if strings.ContainsAny(s.Password, "\r\n") {
		return state.Plan{}, errors.New("initdb takes no password with a line break")
	}
	program, err := findInitdb(ctx, h)
	if err != nil {
		return state.Plan{}, err
	}
	owner, err := place.User(h, s.RunAs)
	if err != nil {
		return state.Plan{}, err
	}
	c := proc.Command{Dir: "/", User: s.RunAs, CleanEnv: true, Transaction: true}
	c.Argv = slices.Concat(
		[]string{program, "--pgdata", string(s.Name), "--username", cmp.Or(s.User, s.RunAs), "--auth", s.Auth, "--encoding", s.Encoding},
		proc.Flag(s.Locale != "", "--locale", s.Locale),
		proc.Flag(s.WALDir != "", "-X", s.WALDir),
		proc.Flag(s.Checksums, "--data-checksums"))
	changes := value.DictOf(string(s.Name), "Present")
	return state.Do(state.Action(changes, subject+" is set to be initialized", subject+" has been initialized", func(ctx context.Context) error {
		if s.Password != "" {
			// Another user cannot open our pipe as /dev/stdin, so it takes a file.
			file, err := place.NewScratch(h, "", "pinch-initdb", "")
			if err != nil {
				return err
			}
			defer file.Remove()
			_, err = file.WriteString(s.Password + "\n")
			if err := errors.Join(err, file.Chown(owner.UID, -1)); err != nil {
				return err
			}
			c.Argv = append(c.Argv, "--pwfile", file.Name())
		}
		_, err := c.Output(ctx)
		return err
	}))
}

// dataDirInit runs initdb, and returns False if the folder holds a cluster already.
//
//	postgres.datadir_init /var/lib/pgsql/data auth=peer
type dataDirInit struct {
	initdbPresent
	_ bind.Order `arg:"name,auth,user,password,encoding,locale,waldir,checksums,runas"`
}

func (f dataDirInit) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	if isDataDir(f.Name) {
		return host.Unsuccessful(false, fmt.Errorf("%s already exists", f.Name))
	}
	return apply(ctx, h, f.initdbPresent)
}

// dataDirExists reports whether a folder has a cluster's PG_VERSION and postgresql.conf.
//
//	postgres.datadir_exists /var/lib/pgsql/data
type dataDirExists struct {
	Name bind.Path `arg:"name,required"` // The data folder.
}

func (f dataDirExists) Run(context.Context, *host.Host) (value.Value, error) {
	return isDataDir(f.Name), nil
}
