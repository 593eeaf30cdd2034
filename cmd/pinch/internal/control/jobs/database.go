package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
)

const connectSeconds = 10

// Salt's tables.
const (
	jidsTable    = "jids"
	returnsTable = "salt_returns"
	eventsTable  = "salt_events"
)

func schema() [][2]string {
	return [][2]string{
		{jidsTable, `
			create table jids (jid varchar(255) primary key, load jsonb not null);
			create index idx_jids_jsonb on jids using gin (load)`},
		{returnsTable, `
			create table salt_returns (
				fun varchar(50) not null, jid varchar(255) not null, return jsonb not null, id varchar(255) not null,
				success varchar(10) not null, full_ret jsonb not null, alter_time timestamptz default now());
			create index idx_salt_returns_id on salt_returns (id);
			create index idx_salt_returns_jid on salt_returns (jid);
			create index idx_salt_returns_fun on salt_returns (fun);
			create index idx_salt_returns_return on salt_returns using gin (return);
			create index idx_salt_returns_full_ret on salt_returns using gin (full_ret)`},
		{eventsTable, `
			create sequence if not exists seq_salt_events_id;
			create table salt_events (
				id bigint not null unique default nextval('seq_salt_events_id'), tag varchar(255) not null,
				data jsonb not null, alter_time timestamptz default now(), master_id varchar(255) not null);
			create index idx_salt_events_tag on salt_events (tag);
			create index idx_salt_events_data on salt_events using gin (data)`},
	}
}

// A database is the PostgreSQL of the returner.pgjsonb settings.
type database struct{ cfg *config.Config }

func (d database) setting(name string) string {
	// Salt's manual writes None for an unused setting, which YAML reads as text.
	if text := value.Str(d.cfg.Dotted("returner.pgjsonb." + name)); text != "None" {
		return text
	}
	return ""
}

func (d database) connectionString() (string, error) {
	if d.setting("sslcrl") != "" {
		return "", errors.New("returner.pgjsonb.sslcrl is not supported: no revocation list would be checked")
	}
	text := fmt.Sprintf("application_name=pinch client_encoding=UTF8 connect_timeout=%d", connectSeconds)
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for _, s := range []struct{ ours, theirs, fallback string }{
		{"host", "host", "localhost"}, {"port", "port", "5432"}, {"user", "user", "salt"}, {"db", "dbname", "salt"},
		{"sslmode", "sslmode", ""}, {"sslcert", "sslcert", ""}, {"sslkey", "sslkey", ""}, {"sslrootcert", "sslrootcert", ""},
	} {
		if given := cmp.Or(d.setting(s.ours), s.fallback); given != "" {
			if strings.HasPrefix(s.ours, "ssl") || s.ours == "host" { // A file, or a socket's folder.
				given = homedir.Expand(given)
			}
			text += fmt.Sprintf(" %s='%s'", s.theirs, quote.Replace(given))
		}
	}
	return text, nil
}

// connect logs in and creates the tables that are missing. Only those that are needed must come about.
func (d database) connect(ctx context.Context, needed ...string) (*pgx.Conn, error) {
	text, err := d.connectionString()
	if err != nil {
		return nil, err
	}
	settings, err := pgx.ParseConfig(text)
	if err != nil {
		return nil, err
	}
	// The password is set apart, because an error may quote the connection string.
	settings.Password = cmp.Or(d.setting("pass"), os.Getenv("PGPASSWORD"), settings.Password, "salt")
	settings.DefaultQueryExecMode = pgx.QueryExecModeExec // One round trip a statement.
	acceptCommonName(settings.TLSConfig)
	for _, fallback := range settings.Fallbacks {
		acceptCommonName(fallback.TLSConfig)
	}
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return nil, err
	}
	for _, table := range schema() {
		if err := create(ctx, conn, table[0], table[1]); err != nil && slices.Contains(needed, table[0]) {
			conn.Close(ctx)
			return nil, fmt.Errorf("creating the table %s: %w", table[0], err)
		}
	}
	return conn, nil
}

// create makes a table unless it is there, which needs no right to create one. Shards may all try at once.
func create(ctx context.Context, conn *pgx.Conn, table, statements string) error {
	var exists bool
	check := func() error { return conn.QueryRow(ctx, `select to_regclass($1) is not null`, table).Scan(&exists) }
	if err := check(); err != nil || exists {
		return err
	}
	// A lock of the session, not of a transaction, which would not see a table made while it waited.
	if _, err := conn.Exec(ctx, `select pg_advisory_lock(hashtext('pinch schema'))`); err != nil {
		return err
	}
	err := check()
	if err == nil && !exists {
		err = conn.PgConn().Exec(ctx, statements).Close()
	}
	_, unlockErr := conn.Exec(ctx, `select pg_advisory_unlock(hashtext('pinch schema'))`)
	return cmp.Or(err, unlockErr)
}

// deleteRows removes the rows that meet a condition on $1, a time. Under archive_jobs it moves them to TABLE_archive.
func (d database) deleteRows(ctx context.Context, conn *pgx.Conn, table, condition string, before time.Time) error {
	statement := "delete from " + table + " where " + condition
	if d.cfg.Bool("archive_jobs") {
		archive := table + "_archive"
		if err := create(ctx, conn, archive, "create table "+archive+" (like "+table+" including all)"); err != nil {
			return err
		}
		statement = "with gone as (" + statement + " returning *) insert into " + archive + " select * from gone on conflict do nothing"
	}
	_, err := conn.Exec(ctx, statement, before)
	return err
}

// clip fits text into a varchar column. The whole text is in the row's JSON.
func clip(text string, length int) string {
	runes := []rune(plainText(text, "\uFFFD"))
	return string(runes[:min(len(runes), length)])
}
