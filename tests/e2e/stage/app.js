for (let i = 0; i < 20; i++) JSON.parse(JSON.stringify([...Array(20000).keys()]));
