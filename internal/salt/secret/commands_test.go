package secret

import (
	"strings"
	"testing"
)

func TestPasswordsInCommands(t *testing.T) {
	// Each command has its password between « and ».
	for _, marked := range []string{
		`curl 'https://h/x?user=a&token=«s3cret»&page=2'`,
		`curl https://h/x?api_key=«s3cret»`,
		`wget https://h/x?X-Amz-Signature=«s3cret»`,
		`git clone https://me:«s3c@ret»@h/a@b.git`,
		`git clone https://me@corp.test:«s3cret»@h/a.git`,
		`psql postgres://me:«s3c/r#et»@h/db`,
		`git clone https://«ghp_0123456789abcdefgh»@h/a.git`,
		`app --password=«'two words'» go`,
		`app --password=«"two \" words"» go`,
		`app '--password=«two words»' go`,
		`app --password «'two words'» go`,
		`app --api-key «s3cret» go`,
		`sh -c 'PGPASSWORD=«s3cret» psql'`,
		`MYSQL_PWD=«s3cret»; go`,
		`java -Ddb.password=«s3cret» -jar x`,
		`echo password = «s3cret» >f`,
		`mysql -u root -p«s3cret» db`,
		`mysqldump -p«'two words'» db`,
		`mysql -e "create user a identified by «'two words'»"`,
		`psql -c "alter role a password «'s3cret'»"`,
		`sshpass -p «s3cret» ssh h`,
		`docker login -u me -p «s3cret» h`,
		`redis-cli -a «s3cret» ping`,
		`curl -su me:«s3cret» h`,
		`curl --user 'me:«two words»' h`,
		`curl -H 'Authorization: Bearer «s3cret»' h`,
		`curl -H "X-Vault-Token: «s3cret»" h`,
		`curl -d '{"user": "a", "password": «"two words"»}' h`,
		`curl -d "{\"token\": \"«s3cret»\"}" h`,
		`openssl rsa -passin «pass:s3cret» -in k`,
		`htpasswd -cb f me «s3cret»`,
		`echo 'me:«two words»' | chpasswd`,
		`echo «s3cret» | docker login --password-stdin h`,
		`echo «s3cret» | passwd --stdin me`,
		`echo «s3cret» | sudo smbpasswd -s me`,
		`chpasswd <<< 'me:«two words»'`,
		`mysqladmin -u root password «s3cret»`,
		`mysql -e "SET PASSWORD FOR a = «'s3cret'»"`,
		`curl -H 'Cookie: «session=s3cret»' h`,
		`curl --oauth2-bearer «s3cret» h`,
		`openssl enc -k «s3cret» -in f`,
		`sqlcmd -U sa -P «s3cret»`,
		`smbclient //h/x -U me%«s3cret»`,
		`rabbitmqctl add_user me «s3cret»`,
		`vault login «s3cret»`,
		`redis-cli AUTH «s3cret»`,
		`redis-cli config set requirepass «s3cret»`,
		`aws configure set aws_secret_access_key «s3cret»`,
		`agent register --key «s3cret»`,
		`STRIPE_KEY=«s3cret» app`,
		`DB_PW=«'two words'» app`,
		`ssh-keygen -N «s3cret» -f k`,
		`lftp -u me,«s3cret» h`,
		`sqlplus me/«s3cret»@db`,
		`migrate -database 'me:«s3cret»@tcp(h)/db'`,
		`snmpwalk -v3 -A «s3cret» h`,
		// These have none.
		`curl --key /etc/k.pem h`, `SSH_KEY=~/.ssh/k app`, `ssh-keygen -N '' -f k`, `vault login -method=aws`, `sqlplus / as sysdba`,
		`mysql -p db`, `mkdir -p /a; ssh -p 22 h`, `curl http://h:8080/a@b`, `app --password-file /run/p`, `cat /etc/passwd`,
		`git clone ssh://git@h:22/a.git`, `app --token --verbose`, `passwd -l me`,
	} {
		before, rest, has := strings.Cut(marked, "«")
		password, after, _ := strings.Cut(rest, "»")
		want := marked
		if has {
			want = before + Mask + after
		}
		var found Set
		if got := found.InCommand(before + password + after); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		echoed := strings.ReplaceAll(strings.Trim(password, `'"`), `\"`, `"`)
		if got := found.Text(echoed); has && got != Mask {
			t.Errorf("%s: a result that repeats the password shows %s", marked, got)
		}
	}
}
