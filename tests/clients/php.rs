//! Runs the PHP functions of docs/recipes.md on the real phpredis and Predis.

use std::fs;
use std::process::Command;

use crate::harness::Server;

/// For each of the manual's functions, how to connect to the port in `$argv[1]` with the key prefix `app:`.
const CONNECT: [&str; 2] = [
    "$redis = new Redis(); $redis->connect('127.0.0.1', (int) $argv[1]); $redis->setOption(Redis::OPT_PREFIX, 'app:');",
    "require 'Predis/Autoloader.php'; Predis\\Autoloader::register();
     $redis = new Predis\\Client(['port' => (int) $argv[1]], ['prefix' => 'app:']);",
];
const CALL: &str = "try { echo nextId($redis, 'customer', 'SEQUENCE'); } catch (Exception $e) { echo 'threw ', $e->getMessage(); }";

#[test]
fn the_functions_add_the_key_prefix_and_throw_each_error() {
    let page = fs::read_to_string("docs/recipes.md").unwrap();
    let functions: Vec<_> = page.split("```php\n").skip(1).collect();
    assert_eq!(functions.len(), CONNECT.len());
    for (function, connect) in functions.into_iter().zip(CONNECT) {
        let server = Server::start("idgen.on-lost-ledger hold");
        let program = format!(
            "{connect}\n{}\n{CALL}",
            function.split("```").next().unwrap()
        );
        let call = || {
            let mut php = Command::new("php");
            // Debian's Predis gets deprecation notices from newer PHP, which would be mixed into the output.
            php.args([
                "-d",
                "display_errors=stderr",
                "-r",
                &program,
                &server.port.to_string(),
            ]);
            String::from_utf8(php.output().expect("run `make test-clients`").stdout).unwrap()
        };
        let mut client = server.client();
        assert!(call().starts_with("threw TRYAGAIN"), "{}", call());
        client.run_all(&["IDGEN.RESUME", "HSET app:customer a b"]);
        assert!(call().starts_with("threw WRONGTYPE"), "{}", call());
        client.run("DEL app:customer");
        assert_eq!([call(), call()], ["1", "2"]);
        assert_eq!(client.run("IDGEN.NEXT app:customer"), "3");
    }
}
